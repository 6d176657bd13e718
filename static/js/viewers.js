// Opens a cited page beside the chat, and an image over it. It is loaded when first needed.
import { $, fetchHtml, toastingErrors } from './page.js';

const pane = $('#source');
const hasRoomBeside = matchMedia('(width >= 64rem)');
let newestRequest = 0;

export async function showPlace(link) {
  const thisRequest = ++newestRequest;
  const place = await fetchHtml(link.href);
  if (thisRequest !== newestRequest) return;
  $(':scope > div', pane).replaceChildren(place);
  if (!pane.open) hasRoomBeside.matches ? pane.show() : pane.showModal();
  const sameButton = link.rel && $(`[rel="${link.rel}"]`, pane);
  (sameButton || $('h2', pane)).focus();
  pane.scrollTop = 0;
  if ($('.cited', pane)?.previousElementSibling.matches('p')) $('.cited', pane).scrollIntoView({ block: 'start' });
}

pane.onclick = toastingErrors(event => {
  const link = event.target.closest('a[rel]');
  if (!link) return;
  event.preventDefault();
  return showPlace(link);
});

pane.onkeydown = event => {
  if (event.key !== 'Escape') return;
  event.preventDefault(); // or it would stop the reply too
  pane.close();
};

export function showPicture(link) {
  const { src, alt } = $('img', link);
  Object.assign($('#picture img'), { src, alt });
  $('#picture a').href = link.href;
  $('#picture').showModal();
}
