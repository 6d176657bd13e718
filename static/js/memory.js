// The chat page's Memory panel and its notes. It is loaded when first needed.
import { $, fetchHtml, submit, toast } from './page.js';
import { sync } from './replies.js';
import { chat } from './thread.js';

const SUMMARY_POLL_MS = 1000;

const panel = $('#memory');
const body = $('#memory-body');
let newestRequest = 0;
let pollTimer;
let isPosting = false;

const hasTyped = () => $('#summary')?.value !== $('#summary')?.defaultValue;

async function draw(fields, { unlessTyping = false } = {}) {
  clearTimeout(pollTimer);
  const thisRequest = ++newestRequest;
  const query = new URLSearchParams({
    agent: chat.agent,
    chat: chat.chat,
    temporary: chat.temporary ?? '',
    folder: chat.chat ? '' : chat.newIn,
  });
  const fresh = await fetchHtml(`/memory?${query}`, fields);
  if (thisRequest !== newestRequest || (unlessTyping && hasTyped())) return;
  if (unlessTyping && $('[data-is-being-written]', fresh)) return poll(); // nothing has changed yet
  const isAboutTheSummary = fields?.has('summary');
  if (hasTyped() && !isAboutTheSummary && $('#summary', fresh)) {
    const [typed, next] = [$('#summary'), $('#summary', fresh)];
    next.value = typed.value;
    $('[name=version]', fresh).value = typed.form.version.value;
  }
  body.replaceChildren(fresh);
  if ($('[data-is-being-written]', body)) poll();
}

function poll() {
  const again = () => panel.open && draw(undefined, { unlessTyping: true }).catch(poll);
  pollTimer = setTimeout(again, SUMMARY_POLL_MS);
}

export async function openPanel() {
  await draw();
  panel.showModal();
}

body.onsubmit = async event => {
  event.preventDefault();
  if (isPosting) return;
  isPosting = true;
  try {
    await draw(new FormData(event.target, event.submitter));
  } catch (error) {
    Object.assign($('#memory-notice'), { hidden: false, textContent: error.message, className: 'notice error' });
  }
  isPosting = false;
  $('#memory-notice').focus();
  await sync();
};

export function offerToRemember(article, selected) {
  const form = $('#remember form');
  form.reset();
  form.message.value = article.dataset.key;
  form.text.value = selected || article.dataset.text;
  form.onsubmit = async event => {
    if (event.submitter?.formNoValidate) return; // Cancel
    if (!(await submit(event, `/chat/${chat.chat}/remember`))) return;
    $('#remember').close();
    toast($('output', form).value);
    await sync();
  };
  $('#remember').showModal();
}
