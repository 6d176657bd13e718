// A shared chat, or one that is to be printed.
const main = document.querySelector('main');

main.addEventListener('click', async ({ target }) => {
  if (target.matches('.save-code, .save-table, .preview-code')) await (await import('./blocks.js')).press(target);
  if (!target.matches('.copy-code')) return;
  getSelection().selectAllChildren(target.closest('.code').querySelector('code'));
  if (document.execCommand('copy')) target.textContent = main.dataset.copied; // which works over plain HTTP too
});

const printButton = document.querySelector('#print');
if (printButton) {
  printButton.onclick = () => print();
  for (const image of document.images) image.loading = 'eager';
  addEventListener('load', () => print());
}
