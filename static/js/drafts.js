// What this browser keeps of words that are not stored yet.
//
// The box's text is shared with other tabs. Queued messages and open edits belong to one tab, or two would send them,
// and pass to the next page of that chat only when their own has gone.
const MAX_CHARACTERS = 1_000_000;

// A temporary chat's words stay in their own tab, and go with it.
const nowhere = { getItem: () => null, setItem() {}, removeItem() {} };
const shared = document.querySelector('[data-temporary]') ? nowhere : localStorage;
const prefix = `draft:${document.body.dataset.user}:`;
const boxKey = chat => `${prefix}${chat}`;
const unsentKey = chat => `${prefix}${chat}:unsent`;
const forgotten = new Set(); // chats, whose page may still be open for a moment
let hasForgottenAll = false;
let savedBox = { key: '', text: '' };
let savedUnsent = { key: '', json: '' };

const mayKeep = (chat, text) => text && text.length < MAX_CHARACTERS && !hasForgottenAll && !forgotten.has(chat);

export function loadBox(chat) {
  const key = boxKey(chat);
  savedBox = { key, text: sessionStorage.getItem(key) || shared.getItem(key) || '' };
  sessionStorage.setItem(key, savedBox.text);
  return savedBox.text;
}

// Each tab keeps its own copy as well, and removes only what it wrote, so that tabs cannot erase each other's.
export function saveBox(chat, text) {
  const key = boxKey(chat);
  if (text === savedBox.text && key === savedBox.key) return;
  for (const store of [sessionStorage, shared]) {
    if (store.getItem(savedBox.key) === savedBox.text) store.removeItem(savedBox.key);
    if (mayKeep(chat, text)) store.setItem(key, text);
  }
  savedBox = { key, text };
}

export function moveBoxToThisTab(chat) {
  const { text } = savedBox;
  saveBox(chat, '');
  if (text) sessionStorage.setItem(boxKey(chat), text);
}

// Returns the lists that `saveUnsent` was given: this tab's own, and those of pages that have gone.
export function takeUnsent(chat) {
  const [own, left] = [sessionStorage, shared].map(store => {
    const json = store.getItem(unsentKey(chat));
    store.removeItem(unsentKey(chat));
    return JSON.parse(json) ?? [];
  });
  return { own, left: left.filter(item => !own.some(({ id }) => id === item.id)) };
}

export function saveUnsent(chat, items) {
  const json = items.length ? JSON.stringify(items) : '';
  sessionStorage.removeItem(savedUnsent.key);
  savedUnsent = { key: unsentKey(chat), json: mayKeep(chat, json) ? json : '' };
  if (savedUnsent.json) sessionStorage.setItem(savedUnsent.key, json);
}

addEventListener('pagehide', () => {
  const { key, json } = savedUnsent;
  if (!sessionStorage.getItem(key)) return;
  const leftEarlier = JSON.parse(shared.getItem(key)) ?? [];
  shared.setItem(key, JSON.stringify([...leftEarlier, ...JSON.parse(json)]));
});

export function forget(chat) {
  forgotten.add(chat);
  for (const store of [sessionStorage, localStorage]) {
    store.removeItem(boxKey(chat));
    store.removeItem(unsentKey(chat));
  }
}

// In a tab that stays open, what is typed afterwards is kept again.
document.addEventListener('beforeinput', () => {
  hasForgottenAll = false;
});

function forgetAll() {
  hasForgottenAll = true;
  sessionStorage.clear();
  const ownKeys = Object.keys(localStorage).filter(key => key.startsWith(prefix));
  for (const key of ownKeys) localStorage.removeItem(key);
}

// Signing out or deleting everything leaves no unsent words in this browser, in any tab.
const otherTabs = new BroadcastChannel(prefix);
otherTabs.onmessage = forgetAll;
document.addEventListener('submit', event => {
  if (event.defaultPrevented || !('forgetsDrafts' in event.target.dataset)) return;
  forgetAll();
  otherTabs.postMessage('forget');
});
