// The messages on the page: keeping them as the server has them, and scrolling through them.
import { morph } from './morph.js';
import { $, $$, actions, fetchHtml, parseHtml, toastingErrors } from './page.js';

const LOAD_MORE_PX = 600;
const AT_END_PX = 4;
const NEAR_END_PX = 40;
const MESSAGES_BELOW = 15; // half a page

const scroller = $('#scroller');
export const thread = $('#thread');
export const chat = scroller.dataset; // `chat` is its id once it is stored, and `agent` a slug
export const keepsChats = 'keepsChats' in chat;

const windowLine = Object.assign(document.createElement('p'), { id: 'cut', className: 'hint' });
let sticksToEnd = true;
let lastScrollTop = 0;
let isLoadingMore = false;

export const articles = () => $$('article', thread);
export const articleOf = key => $(`article[data-key="${CSS.escape(key)}"]`, thread);
const distanceFromEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;

// While `viewing` names a message, the page has that one's branch, and not the chat's current one.
async function fetchThread(place) {
  const query = new URLSearchParams(place);
  if (thread.dataset.viewing) query.set('m', thread.dataset.viewing);
  const page = await fetchHtml(`/chat/${chat.chat}/thread${query.size ? `?${query}` : ''}`);
  return page.firstElementChild;
}

// Fetches the messages again. `keyBeingDrawn` is a function, since that may change while they are on their way.
// A reader who is far back stays there, unless `place` asks for those `atEnd`, or `around` a depth.
export async function reloadThread(keyBeingDrawn, { atEnd, around } = {}) {
  const { newer } = thread.dataset;
  let place = newer && !atEnd ? { before: Number(newer) + 1 } : {};
  if (around) place = { before: Number(around) + MESSAGES_BELOW };
  const fresh = await fetchThread(place);
  fresh.dataset.viewing &&= thread.dataset.viewing; // it may have been left while they were on their way
  const wanted = $$('article', fresh);
  const olderToKeep = countOlderToKeep(fresh, wanted[0]);
  if (olderToKeep) fresh.dataset.older = thread.dataset.older ?? '';
  removeUnwanted(articles().slice(olderToKeep), wanted);

  let next = null;
  for (const article of wanted.reverse()) {
    const old = articleOf(article.dataset.key);
    if (old?.matches('.found')) article.classList.add('found');
    if (!old) thread.insertBefore(article, next);
    else if (old.dataset.key !== keyBeingDrawn() && !$('.editor', old)) morph(old, article);
    next = old ?? article;
  }
  // Where no chat is kept, the choice of model is the page's own.
  if (!keepsChats) for (const name of ['model', 'effort', 'modelLabel']) delete fresh.dataset[name];
  Object.assign(thread.dataset, fresh.dataset);
  showDetails();
}

// Older messages that were loaded stay if they still lead up to the fresh ones.
function countOlderToKeep(fresh, firstFresh) {
  if (!keepsChats) return articles().length; // the server forgets them, so only this page has them
  const joint = firstFresh && articleOf(firstFresh.dataset.key);
  return joint && fresh.dataset.older ? articles().indexOf(joint) : 0;
}

function removeUnwanted(shown, wanted) {
  const wantedKeys = new Set(wanted.map(article => article.dataset.key));
  for (const article of shown) {
    if (wantedKeys.has(article.dataset.key)) continue;
    thread.dispatchEvent(new CustomEvent('leaving', { detail: { article, wanted } }));
    article.remove();
  }
}

// Shows the title, the total, the folder, and the line where the agent's window starts.
function showDetails() {
  const { title, total, cut: sentence, cutBefore } = thread.dataset;
  $('h1').textContent = title || $('h1').dataset.untitled;
  const { site } = document.documentElement.dataset;
  document.title = title && !chat.temporary ? `${title} · ${site}` : site; // which the browser's history keeps
  Object.assign($('#total > a'), { hidden: !total, textContent: total, href: `/chat/${chat.chat}/usage` });
  const { folderName, folderUrl, shelved } = thread.dataset;
  Object.assign($('#shelf a'), { hidden: !folderName, href: folderUrl });
  $('#shelf bdi').textContent = folderName;
  $('#shelf span').textContent = shelved;
  $('#shelf').hidden = !folderName && !shelved;
  showBudget(thread.dataset.budget);
  showModel();
  windowLine.textContent = sentence;
  windowLine.remove();
  if (sentence && cutBefore) articleOf(cutBefore)?.before(windowLine);
  else if (sentence && !thread.dataset.newer) thread.append(windowLine);
}

function showBudget(warning = '') {
  $('#budget').hidden = !warning;
  if ($('#budget span').textContent !== warning) $('#budget span').textContent = warning;
}

export function showModel() {
  $('#model').hidden = !thread.dataset.modelLabel;
  $('#model bdi').textContent = thread.dataset.modelLabel;
}

// Returns a function that applies one stream's data-html payloads.
export function drawerFor(key) {
  const sources = new Map(); // the HTML of each block so far
  return ({ changes = [], message }) => {
    const article = articleOf(key);
    if (!article) return;
    if (message) return morph(article, parseHtml(message).firstElementChild);
    article.dataset.status = 'streaming';
    for (const change of changes) {
      const part = $(`[data-part="${change.part}"]`, article);
      if (change.shell) drawShell(article, part, change.shell);
      else if (part) drawBlock(part, change, sources);
    }
  };
}

function drawShell(article, part, html) {
  const shell = parseHtml(html).firstElementChild;
  const isForText = shell.matches('.blocks, :has(.blocks)'); // and so is empty, and must not replace what is there
  if (!part) $('.parts', article)?.append(shell);
  else if (!isForText) morph(part, shell);
}

function drawBlock(part, change, sources) {
  const name = `${change.part}.${change.block}`;
  const source = (sources.get(name) ?? '').slice(0, change.keep) + change.html;
  sources.set(name, source);

  const container = $('.blocks', part) ?? part;
  const old = container.children[change.block];
  const block = parseHtml(source).firstElementChild;
  if (block && old) morph(old, block);
  else if (block) container.append(block);
  else for (const gone of [...container.children].slice(change.block)) gone.remove();
}

// Loads older or newer messages while the reader is near an end of those that are here.
const loadMore = toastingErrors(async () => {
  const { older, newer } = thread.dataset;
  const needsOlder = older && scroller.scrollTop < LOAD_MORE_PX;
  const needsNewer = newer && distanceFromEnd() < LOAD_MORE_PX;
  if (isLoadingMore || !(needsOlder || needsNewer)) return;

  isLoadingMore = true;
  const fresh = await fetchThread(needsOlder ? { before: older } : { after: newer }).finally(() => {
    isLoadingMore = false;
  });
  const wasReloadedMeanwhile = older !== thread.dataset.older || newer !== thread.dataset.newer;
  if (wasReloadedMeanwhile) return;

  const added = $$('article', fresh).filter(article => !articleOf(article.dataset.key));
  const anchor = articles()[0];
  const anchorTop = anchor.offsetTop;
  if (needsOlder) {
    thread.prepend(...added);
    thread.dataset.older = fresh.dataset.older;
  } else {
    thread.append(...added);
    thread.dataset.newer = fresh.dataset.newer;
    if (!fresh.dataset.newer) thread.dispatchEvent(new Event('endloaded'));
  }
  showDetails();
  lastScrollTop = scroller.scrollTop + anchor.offsetTop - anchorTop; // the reader's place stays still
  scroller.scrollTop = lastScrollTop;
  loadMore();
});

export function stickToEnd(sticks = true) {
  sticksToEnd = sticks;
  if (sticks) scroller.scrollTop = scroller.scrollHeight;
  lastScrollTop = scroller.scrollTop;
  offerTheEnd();
}

function offerTheEnd() {
  $('#to-end').hidden = sticksToEnd || (distanceFromEnd() <= AT_END_PX && !thread.dataset.newer);
}

// Scrolls so that an element is this far from the top of the window, and stays there.
export function holdAt(element, top) {
  scroller.scrollTop += element.getBoundingClientRect().top - top;
  stickToEnd(false);
}

// Only the reader decides. Layout alone never moves the view up and away from the end.
function letGoOfEnd() {
  if (scroller.scrollTop > 0) stickToEnd(false);
}

function onWheel(event) {
  if (event.deltaY < 0) letGoOfEnd();
}

scroller.addEventListener('wheel', onWheel, { passive: true });
scroller.addEventListener('keydown', event => {
  if (['ArrowUp', 'PageUp', 'Home'].includes(event.key)) letGoOfEnd();
});
scroller.addEventListener('scroll', () => {
  const movedUp = scroller.scrollTop < lastScrollTop;
  const movedDown = scroller.scrollTop > lastScrollTop;
  if (movedUp && distanceFromEnd() > AT_END_PX) stickToEnd(false);
  else if (movedDown && distanceFromEnd() < NEAR_END_PX && !thread.dataset.newer) stickToEnd();
  lastScrollTop = scroller.scrollTop;
  offerTheEnd();
  loadMore();
});

function keepUp() {
  if (sticksToEnd) stickToEnd();
  else offerTheEnd();
}

const resizes = new ResizeObserver(keepUp);
resizes.observe(thread);
resizes.observe(scroller);
new MutationObserver(keepUp).observe(thread, { childList: true, subtree: true, characterData: true });

actions['to-end'] = async () => {
  if (thread.dataset.newer) {
    await reloadThread(() => null, { atEnd: true });
    thread.dispatchEvent(new Event('endloaded'));
  }
  stickToEnd();
};

showDetails();
const searchResult = articleOf(new URLSearchParams(location.search).get('m') ?? '');
if (searchResult) {
  searchResult.classList.add('found');
  const fits = searchResult.offsetHeight <= scroller.clientHeight;
  searchResult.scrollIntoView({ block: fits ? 'center' : 'start' });
}
stickToEnd(!searchResult);
loadMore();
