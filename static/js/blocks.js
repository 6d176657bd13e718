// The buttons of a code block or a table: downloads and previews. It is loaded when first needed.
// It imports nothing, since a shared chat has no sidebar or session.
const EXTENSIONS = {
  bash: 'sh', shell: 'sh', zsh: 'sh', console: 'txt', text: 'txt', plaintext: 'txt', output: 'txt',
  'c#': 'cs', csharp: 'cs', 'c++': 'cpp', golang: 'go', haskell: 'hs', javascript: 'js', julia: 'jl', kotlin: 'kt',
  latex: 'tex', markdown: 'md', mermaid: 'mmd', perl: 'pl', powershell: 'ps1', python: 'py', python3: 'py',
  ruby: 'rb', rust: 'rs', typescript: 'ts',
};
const BYTE_ORDER_MARK = '\ufeff'; // or Excel misreads what is not Latin
const KEPT_FOR_MS = 60_000;

const codeOf = button => button.closest('.code').querySelector('pre').textContent;
const languageOf = button => button.parentNode.querySelector('span').textContent.toLowerCase();

export const press = button =>
  ({ 'save-code': saveCode, 'save-table': saveTable, 'preview-code': preview })[button.className](button);

function save(text, name) {
  // Of no type that a browser would open, since this address has Rawi's own origin.
  const href = URL.createObjectURL(new Blob([text], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_FOR_MS);
}

function saveCode(button) {
  const language = languageOf(button);
  const usual = /^[a-z0-9]{1,6}$/.test(language) ? language : 'txt';
  save(`${codeOf(button)}\n`, `code.${Object.hasOwn(EXTENSIONS, language) ? EXTENSIONS[language] : usual}`);
}

function csvCell(cell) {
  const text = cell.innerText.trim();
  const isNumber = /^[+-]?[$€£]?[\d.,]*%?$/.test(text);
  const wouldRun = /^[=+\-@＝＋－＠]/.test(text) && !isNumber; // as a formula, in a spreadsheet
  return `"${wouldRun ? "'" : ''}${text.replaceAll('"', '""')}"`;
}

function saveTable(button) {
  const lines = [...button.parentNode.querySelector('table').rows].map(row => [...row.cells].map(csvCell).join(','));
  save(`${BYTE_ORDER_MARK}${lines.join('\r\n')}\r\n`, 'table.csv');
}

// Previews

const dialog = document.querySelector('#preview');
dialog.addEventListener('close', () => dialog.querySelector('iframe')?.remove()); // which ends its scripts

const asScriptValue = text => JSON.stringify(text).replaceAll('<', '\\u003c');
// This is run in the preview, before the model's page.
function prepare() {
  // Not every browser's policy covers WebRTC. A frame of the page's own would have it afresh, so none may be filled.
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
  const lowered = Function.prototype.call.bind(String.prototype.toLowerCase); // taken before the page can replace it
  const includes = Function.prototype.call.bind(String.prototype.includes);
  window.trustedTypes?.createPolicy('default', {
    createHTML(html, _type, sink) {
      if (includes(sink, 'srcdoc') || includes(lowered(html), 'srcdoc')) return '';
      return includes(sink, 'write') ? `${html} ` : html; // so that two writes cannot spell it together
    },
    createScript: script => script,
    createScriptURL: url => url,
  });

  // A page with no origin has no storage, and many would end at that.
  for (const name of ['localStorage', 'sessionStorage']) {
    const items = new Map();
    const value = {
      getItem: key => items.get(key) ?? null,
      setItem: (key, item) => void items.set(key, String(item)),
      removeItem: key => void items.delete(key),
      clear: () => items.clear(),
    };
    Object.defineProperty(window, name, { value });
  }

  // Links and forms would leave an error in the page's place, even a link within it.
  addEventListener('submit', event => event.preventDefault());
  addEventListener('click', event => {
    const address = event.target.closest?.('a[href]')?.getAttribute('href');
    if (address === undefined) return;
    event.preventDefault();
    if (address.startsWith('#')) document.getElementById(address.slice(1))?.scrollIntoView();
  });
}

const prepared = page => `<!doctype html><script>(${prepare})()</script>${page.replace(/srcdoc/gi, 'data-doc')}`;
const CENTRED = '<style>body { display: grid; place-items: center } body > svg { max-width: 100% }</style>';

async function diagram(code) {
  // Fetched here, since the frame may fetch nothing.
  const response = await fetch(dialog.dataset.mermaid).catch(() => null);
  if (!response?.ok) throw new Error(dialog.dataset.offline);
  return `${CENTRED}<body><script>
    document.head.append(Object.assign(document.createElement('script'), { text: ${asScriptValue(await response.text())} }));
    mermaid.initialize({ startOnLoad: false, securityLevel: 'strict', suppressErrorRendering: true });
    mermaid.render('diagram', ${asScriptValue(code)}).then(
      ({ svg }) => (document.body.innerHTML = svg),
      error => (document.body.innerText = ${asScriptValue(dialog.dataset.cannotDraw)} + '\\n\\n' + error.message),
    );
  </script>`;
}

async function preview(button) {
  const language = languageOf(button);
  const code = codeOf(button);
  const page = language === 'mermaid' ? await diagram(code) : `${language === 'html' ? '' : CENTRED}${code}`;
  const frame = Object.assign(document.createElement('iframe'), { src: '/preview', title: button.textContent });
  frame.sandbox = 'allow-scripts allow-forms';
  frame.addEventListener('load', () => frame.contentWindow.postMessage(prepared(page), '*'), { once: true });
  dialog.querySelector('iframe')?.remove();
  dialog.append(frame);
  dialog.showModal();
}
