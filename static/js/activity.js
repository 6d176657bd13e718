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

export function draw(key) {
  move('drawing');
  drawnKey = key;
}

export const end = () => move(state === 'drawing' ? 'ending' : 'unanswered');

export function rest() {
  move('idle');
  stopIsWaiting = false;
}

// Until a reply starts, the server has nothing to stop. So a press of Stop is kept for it.
export const awaitsItsReply = () => ['preparing', 'asking', 'unanswered'].includes(state);

export function keepStop() {
  stopIsWaiting = true;
}

export const hasKeptStop = () => stopIsWaiting;
