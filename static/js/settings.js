import { $, $$, actions, confirmed, headers, phrases, remember } from './page.js';
import './sidebar.js';
import { news } from './socket.js';

const root = document.documentElement.dataset;
function markTheme() {
  for (const button of $$('[data-do=theme]')) button.ariaPressed = button.value === root.theme;
}
actions.theme = ({ value }) => {
  remember('theme', root.theme = value);
  markTheme();
};
markTheme();

for (const form of $$('[data-confirm]')) {
  form.onsubmit = async event => {
    if (!event.submitter) return;
    event.preventDefault();
    if (await confirmed(form.dataset.confirm)) form.requestSubmit();
  };
}

const form = $('#import'), bar = $('progress', form), output = $('output', form), button = $('button', form);
const UPLOAD_SHARE = 0.3;

function outcome({ error, failures, ...counts }) {
  if (error) return error.message;
  const summary = form.dataset.counts.replace(/{(\w+)}/g, (_, name) => counts[name]);
  return [summary, ...failures.map(({ chat, reason }) => `${chat}: ${reason}`)].join('\n');
}

news.addEventListener('import', ({ detail }) => { bar.value = UPLOAD_SHARE + (1 - UPLOAD_SHARE) * detail.share; });
form.onsubmit = event => {
  event.preventDefault();
  output.value = form.file.files[0].size > form.dataset.mostBytes ? form.dataset.tooLarge : '';
  if (output.value) return;
  const upload = Object.assign(new XMLHttpRequest(), { responseType: 'json' }); // fetch reports no progress
  upload.upload.onprogress = ({ loaded, total }) => { bar.value = UPLOAD_SHARE * loaded / total; };
  upload.onloadend = () => {
    [bar.hidden, button.disabled] = [true, false];
    output.value = upload.response ? outcome(upload.response) : phrases.offline;
  };
  upload.open('POST', form.action);
  for (const header of Object.entries(headers)) upload.setRequestHeader(...header);
  [bar.hidden, bar.value, button.disabled] = [false, 0, true];
  upload.send(new FormData(form));
};
