// The menu of models and efforts, for the chat or for one regeneration. It is loaded when first opened.
import { chatId } from './composer.js';
import { $, actions, fetchHtml, placeMenu } from './page.js';
import { sync } from './replies.js';
import { chat, keepsChats, showModel, thread } from './thread.js';

const menu = $('#model-menu');
let opener;

export async function openMenu(button, regenerate) {
  opener = button;
  const { model, effort } = thread.dataset;
  const query = new URLSearchParams({ agent: chat.agent, model, effort });
  if (button.closest('article')) query.set('regenerate', 1);
  menu.replaceChildren(await fetchHtml(`/model-menu?${query}`));
  actions['regenerate-with'] = ({ value }) => regenerate(button, { model: value, effort: null });
  menu.showPopover();
  placeMenu(menu, button);
  ($('.item[aria-pressed=true]', menu) ?? $('button', menu))?.focus();
}

// A stored chat keeps the choice at once. Until there is one, it goes with the message.
async function choose(option, effortButton) {
  const choice = { model: option.value, effort: effortButton?.value ?? '' };
  opener.focus();
  if (chat.chat && keepsChats) {
    await fetchHtml(`/chat/${chatId}/update`, choice);
    return sync();
  }
  const names = [option.dataset.name, ...(choice.effort ? [effortButton.textContent] : [])];
  Object.assign(thread.dataset, choice, { modelLabel: names.join(' · ') });
  showModel();
}

actions['pick-model'] = option => {
  const effort = $('fieldset [aria-pressed=true]', menu);
  return choose(option, option.dataset.efforts.split(' ').includes(effort?.value) ? effort : null);
};

actions['pick-effort'] = button => choose($('.item[aria-pressed=true]', menu), button);
