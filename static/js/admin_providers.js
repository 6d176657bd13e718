// The admin's provider form, with its Test button, and the filter over a provider's models.
const $ = selector => document.querySelector(selector);

function showUsualAddress() {
  const service = $('[name=service]:checked');
  if (service) $('[name=url]').placeholder = service.dataset.address;
}

async function test({ target: button }) {
  const output = $('.testing output');
  Object.assign(output, { className: '', value: button.dataset.asking });
  const body = new FormData(button.form);
  const answer = await fetch(button.dataset.url, { method: 'POST', body })
    .then(response => response.json())
    .catch(() => ({ text: button.dataset.silent }));
  Object.assign(output, { className: answer.works ? 'works' : 'fails', value: answer.text });
}

function filter({ target: box }) {
  for (const row of document.querySelectorAll('#listed tbody tr')) {
    row.hidden = !row.textContent.toLowerCase().includes(box.value.trim().toLowerCase());
  }
}

$('#test')?.addEventListener('click', test);
$('#model-filter')?.addEventListener('input', filter);
$('#model-filter')?.addEventListener('keydown', event => event.key === 'Enter' && event.preventDefault());
// Azure lists no deployments, so the one that is typed first is meant to be the default.
$('#other')?.addEventListener('input', () => $('[data-when-typed]')?.click(), { once: true });
document.addEventListener('change', showUsualAddress);
showUsualAddress();
