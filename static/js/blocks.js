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

function textOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.matches('.citation')) return '';
  if (node.matches('br')) return '\n';
  const pieces = [...node.childNodes].map(textOf);
  const grouped = pieces.map(piece => ([...piece].length > 1 ? `(${piece})` : piece));
  const between = { msup: '^', msub: '_', mfrac: '/' }[node.localName];
  if (between) return grouped.join(between);
  return node.localName === 'msqrt' ? `√(${pieces.join('')})` : pieces.join('');
}

function csvCell(cell) {
  const text = textOf(cell).trim();
  const isNumber = /^[+-]?[$€£]?[\d.,\s]*[%°\p{L}]{0,6}$/u.test(text) && /\d|^.$/.test(text);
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
addEventListener('message', ({ data }) => data === 'close-preview' && dialog.close());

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
  addEventListener('submit', event => event.target.method === 'dialog' || event.preventDefault());
  addEventListener('click', event => {
    const address = event.target.closest?.('a[href]')?.getAttribute('href');
    if (address === undefined) return;
    event.preventDefault();
    if (address.startsWith('#')) location.hash = address;
  });
  addEventListener('keydown', event => {
    const isForThePage = event.defaultPrevented || document.querySelector(':modal');
    if (event.key === 'Escape' && !isForThePage) top.postMessage('close-preview', '*');
  });

  // The browser's own boxes would seem to come from Rawi, and could hold up its tab.
  window.confirm = () => true;
  window.alert = text => {
    const box = document.body.appendChild(document.createElement('dialog'));
    box.innerText = text;
    box.onclick = box.onclose = () => box.remove();
    box.showModal();
  };
}

const prepared = page => `<!doctype html><script>(${prepare})()</script>${page.replace(/srcdoc/gi, 'data-doc')}`;
const CENTRED = '<style>body > svg { display: block; max-width: 100%; margin: auto }</style>';
const WHOLE_IN_VIEW = '<style>body > svg { max-height: calc(100vh - 16px) }</style>';

async function diagram(code) {
  // Fetched here, since the frame may fetch nothing.
  const response = await fetch(dialog.dataset.mermaid).catch(() => null);
  if (!response?.ok) return `<p dir="auto">${dialog.dataset.offline}</p>`;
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
  const page = language === 'mermaid' ? await diagram(code) : `${language === 'html' ? '' : CENTRED + WHOLE_IN_VIEW}${code}`;
  const frame = Object.assign(document.createElement('iframe'), { src: '/preview', title: button.textContent });
  frame.sandbox = 'allow-scripts allow-forms';
  frame.onload = () => {
    frame.focus(); // for a page that is worked by keys
    frame.contentWindow.postMessage(prepared(page), '*');
  };
  dialog.querySelector('iframe')?.remove();
  dialog.append(frame);
  dialog.showModal();
}
