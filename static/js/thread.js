// The messages on the page: keeping them as the server has them, and scrolling through them.
import { morph } from './morph.js';
import { $, $$, actions, ask, parse, reporting } from './page.js';

export const scroller = $('#scroller'), thread = $('#thread'), chat = scroller.dataset;
export const articles = () => $$('article', thread);
export const articleOf = key => $(`article[data-key="${CSS.escape(key)}"]`, thread);
const fetchThread = async (query = '') => (await ask(`/chat/${chat.chat}/thread${query}`)).firstElementChild;
const cut = Object.assign(document.createElement('p'), { id: 'cut', className: 'hint' });
let following = true, lastTop = 0, loading = false;

// Fetches the newest messages. Older ones that were loaded stay if they still lead up to those.
export async function reload(streamingKey) {
  const fresh = await fetchThread(), wanted = $$('article', fresh), first = wanted[0]?.dataset.key;
  const joined = first && articleOf(first), have = articles(), keys = new Set(wanted.map(a => a.dataset.key));
  const kept = chat.mode === 'none' ? have.length : joined && fresh.dataset.older ? have.indexOf(joined) : 0;
  if (kept) fresh.dataset.older = thread.dataset.older ?? '';
  for (const old of have.slice(kept).filter(article => !keys.has(article.dataset.key))) {
    thread.dispatchEvent(new CustomEvent('leaving', { detail: old }));
    old.remove();
  }
  let next = null;
  for (const article of wanted.reverse()) {
    const old = articleOf(article.dataset.key);
    if (!old) thread.insertBefore(article, next);
    else if (old.dataset.key !== streamingKey() && !$('.editor', old)) morph(old, article);
    next = old ?? article;
  }
  Object.assign(thread.dataset, fresh.dataset);
  describe();
}

function describe() {
  const { title, total, cut: sentence, cutBefore } = thread.dataset;
  if (title) document.title = `${$('h1').textContent = title} · Rawi`;
  $('#total').textContent = total ?? '';
  cut.textContent = sentence;
  cut.remove();
  if (sentence && cutBefore) articleOf(cutBefore)?.before(cut);
  else if (sentence && !thread.dataset.newer) thread.append(cut);
}

// Returns a function that applies one stream's data-html payloads.
export function drawing(key) {
  const blocks = new Map();
  return ({ changes = [], message }) => {
    const article = articleOf(key);
    if (!article) return;
    if (message) return morph(article, parse(message).firstElementChild);
    article.dataset.status = 'streaming';
    for (const { part, shell, block, keep, html } of changes) {
      const holder = $(`[data-part="${part}"]`, article);
      if (shell) {
        const made = parse(shell).firstElementChild;
        if (!holder) $('.parts', article)?.append(made);
        else if (!made.matches('.blocks, :has(.blocks)')) morph(holder, made);
      } else if (holder) {
        const source = (blocks.get(`${part}.${block}`) ?? '').slice(0, keep) + html;
        blocks.set(`${part}.${block}`, source);
        const box = $('.blocks', holder) ?? holder, made = parse(source).firstElementChild;
        if (!made) while (box.children[block]) box.children[block].remove();
        else if (box.children[block]) morph(box.children[block], made);
        else box.append(made);
      }
    }
  };
}

const loadMore = reporting(async () => {
  const { older, newer } = thread.dataset, fromEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  const upward = older && scroller.scrollTop < 600;
  if (loading || !(upward || (newer && fromEnd < 600))) return;
  loading = true;
  const fresh = await fetchThread(upward ? `?before=${older}` : `?after=${newer}`).finally(() => { loading = false; });
  if (older !== thread.dataset.older || newer !== thread.dataset.newer) return;
  const added = $$('article', fresh).filter(article => !articleOf(article.dataset.key));
  const anchor = articles()[0], top = anchor.offsetTop, side = upward ? 'older' : 'newer';
  thread[upward ? 'prepend' : 'append'](...added);
  thread.dataset[side] = fresh.dataset[side];
  describe();
  lastTop = scroller.scrollTop += anchor.offsetTop - top;
  loadMore();
});

export function follow(on = true) {
  following = on;
  $('#to-end').hidden = on;
  if (on) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

// Only the reader decides. Layout alone never moves the view up and away from the end.
const letGo = () => scroller.scrollTop > 0 && follow(false);
scroller.addEventListener('wheel', event => event.deltaY < 0 && letGo(), { passive: true });
scroller.addEventListener('keydown', event => ['ArrowUp', 'PageUp', 'Home'].includes(event.key) && letGo());
scroller.addEventListener('scroll', () => {
  const fromEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  if (scroller.scrollTop < lastTop && fromEnd > 4) follow(false);
  else if (scroller.scrollTop > lastTop && fromEnd < 40 && !thread.dataset.newer) follow();
  lastTop = scroller.scrollTop;
  loadMore();
});
const keepUp = () => following && follow();
const resizes = new ResizeObserver(keepUp);
resizes.observe(thread);
resizes.observe(scroller);
new MutationObserver(keepUp).observe(thread, { childList: true, subtree: true, characterData: true });

actions['to-end'] = async () => {
  if (thread.dataset.newer) await reload(() => null);
  follow();
};

describe();
const sought = articleOf(new URLSearchParams(location.search).get('m') ?? '');
if (sought) {
  sought.classList.add('found');
  sought.scrollIntoView({ block: sought.offsetHeight > scroller.clientHeight ? 'start' : 'center' });
  history.replaceState(null, '', location.pathname);
}
follow(!sought);
loadMore();
