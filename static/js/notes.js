// The Memory page.
import {
  $,
  $$,
  actions,
  askToConfirm,
  fetchHtml,
  fromTemplate,
  isComposing,
  submit,
  toastingErrors,
  warnOfUnsaved,
} from './page.js';
import './sidebar.js';
import { news } from './socket.js';

const TYPING_PAUSE_MS = 150;

const { project } = $('.sheet').dataset;
const list = $('#notes');
const searchBox = $('#find-notes');
const switchBox = $('#use-notes');
const reading = $('#reading');
const changeUrl = `/notes/change?project=${project}`;
let showsAll = '';
let newestRefresh = 0;
let typingTimer;

const rowOf = (key, root = list) => $(`[data-note="${key}"]`, root);

async function refresh() {
  const thisRefresh = ++newestRefresh;
  const fresh = await fetchHtml(`/notes/list?${new URLSearchParams({ project, q: searchBox.value, all: showsAll })}`);
  if (thisRefresh !== newestRefresh) return;
  const focused = document.activeElement;
  const focusedKey = focused.closest('[data-note]')?.dataset.note;
  // A note that is being edited stays, even if it has gone meanwhile, so that what was typed is not lost.
  for (const row of $$('li:has(form)', list)) {
    const itsNewRow = rowOf(row.dataset.note, fresh);
    if (itsNewRow) itsNewRow.replaceWith(row);
    else ($('ul', fresh) ?? fresh).prepend(row);
  }
  list.replaceChildren(fresh);
  switchBox.checked = !$('#notes-are-off');
  if (!focusedKey) return;
  const successor = focused.isConnected ? focused : $(`[data-note="${focusedKey}"] [data-do="${focused.dataset.do}"]`);
  (successor ?? searchBox).focus({ preventScroll: true });
}

function submitOnEnter(event) {
  if (event.key !== 'Enter' || event.shiftKey || isComposing(event)) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

async function add(event) {
  const box = event.target.text;
  const sent = box.value;
  if (!(await submit(event, changeUrl))) return;
  if (box.value === sent) box.value = '';
  searchBox.value = '';
  await refresh();
}

const linesOf = text => text.trim().replace(/\s*\n\s*/g, '\n');

// A list that needs tidying is shown as it will be stored, and added by the next press.
$('#paste').onsubmit = toastingErrors(async event => {
  event.preventDefault();
  const form = event.target;
  const pasted = form.text.value;
  const tidy = await fetchHtml(changeUrl, { action: 'tidy', text: pasted }).catch(() => null); // `add` says why
  if (form.text.value !== pasted) return;
  if (!tidy || linesOf(tidy.textContent) === linesOf(pasted)) return add(event);
  form.text.value = tidy.textContent;
  $('output', form).className = '';
  $('output', form).value = form.dataset.check;
});

$('#add').onsubmit = toastingErrors(add);
warnOfUnsaved(() => $$('form textarea').some(box => box.value.trim()));
$('#add textarea').onkeydown = submitOnEnter;

actions['edit-note'] = button => {
  const row = button.closest('li');
  const editor = fromTemplate('#note-editor');
  editor.note.value = row.dataset.note;
  editor.text.value = $('.plain', row).textContent;
  const close = toastingErrors(async () => {
    editor.remove();
    button.focus();
    await refresh();
  });
  editor.onreset = close;
  editor.onsubmit = async event => {
    const isUnchanged = editor.text.value === $('.plain', row).textContent; // saving would cut it from its source
    if (isUnchanged) event.preventDefault();
    if (isUnchanged || (await submit(event, changeUrl))) close();
  };
  editor.text.onkeydown = event => (event.key === 'Escape' && !isComposing(event) ? close() : submitOnEnter(event));
  row.append(editor);
  editor.text.focus();
};

actions['delete-note'] = async button => {
  const row = button.closest('li');
  if (!(await askToConfirm(row.parentNode.dataset.question, $('.plain', row).cloneNode(true)))) return;
  await fetchHtml(changeUrl, { action: 'delete', note: row.dataset.note });
  await refresh();
};

actions['all-notes'] = () => {
  showsAll = 'true';
  return refresh();
};

searchBox.oninput = () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(toastingErrors(refresh), TYPING_PAUSE_MS);
};

switchBox.onchange = toastingErrors(async () => {
  const wanted = switchBox.checked;
  switchBox.checked = !wanted; // until the server has it
  await fetchHtml(changeUrl, { action: wanted ? 'on' : 'off' });
  await refresh();
  if (reading?.open) await showReading();
});

async function showReading(fields) {
  $('div', reading).replaceChildren(await fetchHtml(`/notes/reading?project=${project}`, fields));
}

if (reading) {
  reading.ontoggle = toastingErrors(() => reading.open && showReading());
  reading.onsubmit = toastingErrors(event => {
    event.preventDefault();
    return showReading(new FormData(event.target, event.submitter));
  });
  if (location.hash === '#reading') reading.open = true;
  if (reading.open) reading.ontoggle();
}

// The socket says when it is back, so a failure here needs no notice.
for (const kind of ['changed', 'deleted', 'watching']) {
  news.addEventListener(kind, () => {
    refresh().catch(() => null);
    if ($('[data-is-running]')) showReading().catch(() => null);
  });
}
