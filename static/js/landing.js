// Where a link to a message lands: marks its words, steps through the chat's matches, and leaves another version.
import { $, actions, fetchHtml } from './page.js';
import { catchUp, sync } from './replies.js';
import { chat, stickToEnd, thread } from './thread.js';

const LETTER = /[\p{L}\p{N}]/gu;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u;
const IN_A_WORD = String.raw`(?!${UNSPACED.source})[\p{L}\p{N}\p{M}]`;
const LINK_ADDRESS = /\]\([^)\s]*\)/g;
const ANCHOR_LETTERS = 16;

const article = $('article.found');

function* textNodes() {
  for (const root of article.querySelectorAll('.bubble, .parts > .prose')) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) yield walker.currentNode;
  }
}

function rangeOf([startNode, start], [endNode, end]) {
  const range = new Range();
  range.setStart(startNode, start);
  range.setEnd(endNode, end);
  return range;
}

// A word must be whole, unless its script has no spaces.
function asPattern(spelling) {
  const literal = spelling.replace(/[^\p{L}\p{N}]/gu, sign => `\\u{${sign.codePointAt(0).toString(16)}}`);
  if (UNSPACED.test(spelling)) return literal;
  const ending = /[+#]$/.test(spelling) ? '' : `(?!${IN_A_WORD})`;
  return `(?<!${IN_A_WORD})${literal}${ending}`;
}

function rangesOfWords(spellings) {
  const pattern = new RegExp(spellings.map(asPattern).join('|'), 'gu');
  return [...textNodes()].flatMap(node =>
    [...node.data.matchAll(pattern)].map(({ 0: word, index }) => rangeOf([node, index], [node, index + word.length])),
  );
}

// It goes by letters alone, and stretch by stretch if need be, since the quote is Markdown and the page is not.
function rangesOfQuote(quote) {
  const asShown = article.matches('.user') ? quote : quote.replace(LINK_ADDRESS, '');
  const sought = asShown.match(LETTER)?.join('') ?? '';
  const places = [];
  let text = '';
  for (const node of textNodes()) {
    for (const { 0: letter, index } of node.data.matchAll(LETTER)) {
      text += letter;
      for (let unit = 0; unit < letter.length; unit++) places.push([node, index + unit]);
    }
  }
  const anchors = text.includes(sought) ? [sought] : sought.match(new RegExp(`.{${ANCHOR_LETTERS}}`, 'g'));
  let start = -1;
  let end = 0;
  for (const anchor of anchors ?? []) {
    const at = text.indexOf(anchor, end);
    if (at < 0 || (start >= 0 && at - start > 2 * sought.length)) continue;
    if (start < 0) start = at;
    end = at + anchor.length;
  }
  if (!end) return [];
  const [lastNode, lastIndex] = places[end - 1];
  return [rangeOf(places[start], [lastNode, lastIndex + 1])];
}

// The first mark of the paragraph that has the most different ones.
function bestOf(ranges) {
  const byParagraph = Map.groupBy(ranges, range => range.startContainer.parentElement.closest('p, li, pre, tr'));
  const variety = group => new Set(group.map(range => range.toString().toLowerCase())).size;
  return [...byParagraph.values()].sort((one, other) => variety(other) - variety(one))[0][0];
}

function mark() {
  const spellings = JSON.parse(chat.spellings ?? '[]');
  const ranges = spellings.length ? rangesOfWords(spellings) : rangesOfQuote(chat.quote ?? '');
  const highlight = new Highlight();
  for (const range of ranges) highlight.add(range);
  CSS.highlights.set('found', highlight);
  return ranges;
}

function scrollTo(range) {
  const scroller = $('#scroller');
  const view = scroller.getBoundingClientRect();
  // Wide code and tables scroll sideways by themselves.
  for (let box = range.startContainer.parentElement; box !== article; box = box.parentElement) {
    if (box.scrollWidth <= box.clientWidth) continue;
    const { left, right } = range.getBoundingClientRect();
    if (left < view.left || right > view.right) box.scrollBy(left - view.left - view.width / 3, 0);
  }
  scroller.scrollBy(0, range.getBoundingClientRect().top - view.top - view.height / 3);
  stickToEnd(false);
}

// The address stays only while a reload should come back here.
function tidyAddress() {
  if (!thread.dataset.viewing && !$('#matches')) history.replaceState(null, '', location.pathname);
}

// In place of this page, so that Back leaves the search in one step.
actions.step = button => location.replace(`${button.value}#${button.id}`);

actions['close-matches'] = () => {
  closeMatches();
  $('#box').focus();
};

function closeMatches() {
  $('#matches')?.remove();
  tidyAddress();
}

actions['leave-version'] = async () => {
  thread.dataset.viewing = '';
  await sync({ atEnd: true });
  stickToEnd();
  closeMatches();
  await catchUp();
  $('#box').focus();
};

actions['take-version'] = async () => {
  await fetchHtml(`/chat/${chat.chat}/update`, { branch: thread.dataset.viewing });
  await catchUp();
  $('#box').focus();
};

$('#composer').addEventListener('submit', closeMatches);
thread.addEventListener('leaving', ({ detail }) => detail.article === article && closeMatches());
new MutationObserver(tidyAddress).observe(thread, { attributeFilter: ['data-viewing'] });
if (CSS.highlights && (chat.spellings || chat.quote)) {
  const ranges = mark();
  if (ranges.length) scrollTo(bestOf(ranges));
  new MutationObserver(mark).observe(article, { childList: true, subtree: true, characterData: true });
}
$('#matches :target')?.focus();
tidyAddress();
