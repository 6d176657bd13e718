// The search of chats and documents. It is loaded when first opened.
import { $, $$, fetchHtml, isComposing, toastingErrors } from './page.js';

const TYPING_PAUSE_MS = 120;
const MEANING_PAUSE_MS = 300; // longer, since each such search is a call to a model
const ARROW_STEPS = { ArrowDown: 1, ArrowUp: -1 };

const dialog = $('#search');
const box = $('input', dialog);
let newestSearch = 0;
let timer;

const fetchResults = more => fetchHtml(`/search?${new URLSearchParams({ q: box.value, ...more })}`);

export async function showResults() {
  clearTimeout(timer);
  const thisSearch = ++newestSearch;
  const found = await fetchResults();
  if (thisSearch !== newestSearch) return;
  $('#results').replaceChildren(found);
  if ($('#by-meaning')) timer = setTimeout(addByMeaning, MEANING_PAUSE_MS);
}

// They go below the others, so that nothing moves under the reader.
async function addByMeaning() {
  clearTimeout(timer);
  const place = $('#by-meaning');
  place?.replaceWith(await fetchResults({ meaning: 1 }).catch(() => ''));
}

box.oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(toastingErrors(showResults), TYPING_PAUSE_MS);
};

export async function openTheFirst() {
  await showResults();
  if (!$('#results a')) await addByMeaning();
  $('#results a')?.click();
}

dialog.addEventListener('keydown', event => {
  if (isComposing(event) || !(event.key in ARROW_STEPS)) return;
  event.preventDefault();
  const stops = [box, ...$$('#results a')];
  stops[stops.indexOf(event.target) + ARROW_STEPS[event.key]]?.focus();
});
