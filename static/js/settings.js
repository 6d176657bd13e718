// The settings page: the theme, confirmations, instructions, and importing.
import { $, $$, actions, askToConfirm, fetchHtml, headers, phrases, setCookie, toastingErrors } from './page.js';
import { showImported } from './instructions.js';
import './sidebar.js';
import { news } from './socket.js';

const root = document.documentElement.dataset;
function markTheme() {
  for (const button of $$('[data-do=theme]')) button.ariaPressed = button.value === root.theme;
}
actions.theme = ({ value }) => {
  root.theme = value;
  setCookie('theme', value);
  markTheme();
};
markTheme();

for (const form of $$('[data-confirm]')) {
  form.onsubmit = toastingErrors(async event => {
    if (!event.submitter) return; // this is the submit that follows the confirmation
    event.preventDefault();
    const details = await fetchHtml(form.action);
    if (!(await askToConfirm(form.dataset.confirm, details))) return;
    if (form.keep_notes) form.keep_notes.value = Boolean($('#keep-notes')?.checked);
    form.requestSubmit();
  });
}

const UPLOAD_SHARE = 0.3; // of the progress bar; the server's work is the rest
const form = $('#import');
const bar = $('progress', form);
const output = $('output', form);
const button = $('button', form);

function showBusy(isBusy) {
  bar.hidden = !isBusy;
  button.disabled = isBusy;
}

function outcome({ error, failures, left_out: leftOut, ...counts }) {
  if (error) return error.message;
  const summary = form.dataset.counts.replace(/{(\w+)}/g, (_, name) => counts[name]);
  const notes = counts.notes ? [`${form.dataset.notes} ${counts.notes}`] : [];
  const lines = [summary, ...notes, ...failures.map(({ chat, reason }) => `${chat}: ${reason}`)];
  if (leftOut.length) lines.push(form.dataset.leftOut, ...leftOut.map(({ reason, count }) => `${reason}: ${count}`));
  return lines.join('\n');
}

news.addEventListener('import', ({ detail }) => {
  bar.value = UPLOAD_SHARE + (1 - UPLOAD_SHARE) * detail.share;
});
form.onsubmit = event => {
  event.preventDefault();
  const isTooLarge = form.file.files[0].size > form.dataset.mostBytes;
  output.value = isTooLarge ? form.dataset.tooLarge : '';
  if (isTooLarge) return;
  const upload = new XMLHttpRequest(); // fetch reports no progress
  upload.responseType = 'json';
  upload.upload.onprogress = ({ loaded, total }) => {
    bar.value = (UPLOAD_SHARE * loaded) / total;
  };
  upload.onloadend = () => {
    showBusy(false);
    output.value = upload.response ? outcome(upload.response) : phrases.offline;
    if (upload.response?.instructions) showImported(upload.response.instructions);
    const project = upload.response?.readable_in;
    $('#offer-reading').hidden = !project;
    $('#offer-reading a').search = `?project=${project}`;
  };
  upload.open('POST', form.action);
  for (const [name, value] of Object.entries(headers)) upload.setRequestHeader(name, value);
  bar.value = 0;
  showBusy(true);
  upload.send(new FormData(form));
};
