// Shows a plain page when Rawi cannot be reached. It caches nothing, so no chat stays on the device.
const OFFLINE_PAGE = {{ offline_page|safe }};

addEventListener('install', () => skipWaiting());
// So that a page is asked for at once, and not only when this script has woken.
addEventListener('activate', event => event.waitUntil(registration.navigationPreload?.enable()));

async function pageFor(event) {
  try {
    return (await event.preloadResponse) ?? (await fetch(event.request));
  } catch {
    return new Response(OFFLINE_PAGE, { status: 503, headers: { 'Content-Type': 'text/html; charset=utf-8' } });
  }
}

addEventListener('fetch', event => {
  if (event.request.mode === 'navigate' && event.request.method === 'GET') event.respondWith(pageFor(event));
});
