// What this tab is doing about a reply: the states, and every move between them. It handles one reply at a time.
const MOVES = {
  idle: ['preparing', 'asking'],
  preparing: ['asking', 'idle'], // reading a queued message's files
  asking: ['drawing', 'unanswered'], // the request is sent, and no reply has started
  drawing: ['ending'],
  ending: ['idle'], // the reply has ended or the socket has dropped, and the page is catching up
  unanswered: ['idle'], // likewise, but no reply ever started
};

let state = 'idle';
let drawnKey = null;
let stopIsWaiting = false;

function move(next) {
  if (!MOVES[state].includes(next)) throw new Error(`The page cannot go from ${state} to ${next}.`);
  state = next;
}

export const isIdle = () => state === 'idle';

// The key of the reply that its stream is drawing, which a reload of the thread must leave alone.
export const keyBeingDrawn = () => (state === 'drawing' ? drawnKey : null);

export const prepare = () => move('preparing');

export const ask = () => move('asking');

// Returns whether Stop was pressed before there was a reply to stop.
export function draw(key) {
  move('drawing');
  drawnKey = key;
  return stopIsWaiting;
}

// Returns whether a reply had started.
export function end() {
  const hadStarted = state === 'drawing';
  move(hadStarted ? 'ending' : 'unanswered');
  return hadStarted;
}

export function rest() {
  move('idle');
  stopIsWaiting = false;
}

// Keeps a press of Stop for a reply that has not started yet. Returns false if the server can be told now.
export function deferStop() {
  stopIsWaiting = ['preparing', 'asking', 'unanswered'].includes(state);
  return stopIsWaiting;
}
