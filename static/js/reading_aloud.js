// Reads a reply with the browser's own voices. It is loaded when first needed.
import { $, $$, phrases, toast } from './page.js';

const VOICES_MS = 1000; // some browsers list theirs late
const LONGEST_UTTERANCE = 220; // Chrome falls silent in the middle of a long one
const SCRIPTS = { ar: /\p{sc=Arabic}/gu, he: /\p{sc=Hebrew}/gu, ru: /\p{sc=Cyrillic}/gu, el: /\p{sc=Greek}/gu,
  hi: /\p{sc=Devanagari}/gu, th: /\p{sc=Thai}/gu, ko: /\p{sc=Hangul}/gu, ja: /[\p{sc=Hiragana}\p{sc=Katakana}]/gu,
  zh: /\p{sc=Han}/gu, en: /\p{sc=Latin}/gu };
const SCRIPT_OF = { ar: 'Arab', he: 'Hebr', ru: 'Cyrl', hi: 'Deva', en: 'Latn' };

let reading = null; // the reply's key

const buttonOf = key => $(`article[data-key="${key}"] [data-do=read-aloud]`);

// What is worth hearing: no code, buttons or citations.
function paragraphsOf(article) {
  return $$('.parts > .prose', article).flatMap(prose => {
    const copy = prose.cloneNode(true);
    for (const silent of $$('.code, button, .citation', copy)) silent.remove();
    for (const math of $$('math:has(mfrac, msqrt, mroot, msup, msub, msubsup, mtable)', copy)) math.replaceWith(phrases.formula);
    for (const cell of $$('td, th', copy)) cell.append(', ');
    for (const block of $$('p, li, tr, br, h2, h3, h4, h5, h6, div', copy)) block.after('\n');
    return copy.textContent.split('\n').filter(line => /[\p{L}\p{N}]/u.test(line));
  });
}

function piecesOf(paragraph) {
  const upTo = `.{1,${LONGEST_UTTERANCE}}`;
  return paragraph.match(new RegExp(`${upTo}$|${upTo}[.!?؟。](?:\\s|$)|${upTo}\\s|${upTo}`, 'gu')) ?? [];
}

// Goes by the script. Among the languages that share it, the user's own is the likeliest.
function languageOf(text) {
  const counts = Object.entries(SCRIPTS).map(([language, letters]) => [language, text.match(letters)?.length ?? 0]);
  const [commonest, count] = counts.reduce((best, each) => (each[1] > best[1] ? each : best));
  if (!count) return document.documentElement.lang;
  if (commonest === 'zh' && text.match(SCRIPTS.ja)) return 'ja';
  const sharesScript = tag => new Intl.Locale(tag.split('-')[0]).maximize().script === SCRIPT_OF[commonest];
  return navigator.languages.find(sharesScript)?.split('-')[0] ?? commonest;
}

async function allVoices() {
  if (!speechSynthesis.getVoices().length) {
    await new Promise(resolve => {
      speechSynthesis.addEventListener('voiceschanged', resolve, { once: true });
      setTimeout(resolve, VOICES_MS);
    });
  }
  return speechSynthesis.getVoices();
}

// One on the device comes first, since any other is sent the text.
function voiceFor(language, voices) {
  const rank = voice => 4 * voice.localService + 2 * voice.default + navigator.languages.includes(voice.lang);
  return voices.filter(voice => voice.lang.split(/[-_]/)[0] === language).sort((a, b) => rank(b) - rank(a))[0];
}

function stop() {
  const key = reading;
  reading = null;
  speechSynthesis.cancel();
  buttonOf(key)?.removeAttribute('aria-pressed');
}

export async function toggle(button) {
  const article = button.closest('article');
  const wasThisOne = reading === article.dataset.key;
  stop();
  if (wasThisOne) return;
  const voices = await allVoices();
  const utterances = paragraphsOf(article).flatMap(paragraph => {
    const voice = voiceFor(languageOf(paragraph), voices);
    const utteranceOf = text => Object.assign(new SpeechSynthesisUtterance(text), { voice, lang: voice.lang });
    if (!voice) toast(phrases.noVoice);
    return voice ? piecesOf(paragraph).map(utteranceOf) : [];
  });
  if (!utterances.length) return;
  stop(); // another may have begun while the voices were loading
  const key = (reading = article.dataset.key);
  markButton();
  const end = ({ error }) => reading === key && !['canceled', 'interrupted'].includes(error) && stop();
  utterances.at(-1).onend = end;
  for (const utterance of utterances) {
    utterance.onerror = end;
    speechSynthesis.speak(utterance);
  }
}

// A reply that is drawn again loses the mark, and one that has gone is no longer read.
function markButton() {
  if (!reading) return;
  const button = buttonOf(reading);
  if (!button) stop();
  else if (button.ariaPressed !== 'true') button.ariaPressed = true;
}

new MutationObserver(markButton).observe($('#thread'), { subtree: true, childList: true, attributeFilter: ['aria-pressed'] });
addEventListener('pagehide', stop);
