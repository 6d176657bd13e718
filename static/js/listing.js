// A page that lists things, each with a form that removes it once the user has confirmed that.
import { $, $$, askToConfirm } from './page.js';
import './sidebar.js';

for (const form of $$('[data-confirm]')) {
  form.onsubmit = async event => {
    event.preventDefault();
    const yes = $('#confirm .destroy');
    const usualLabel = yes.textContent;
    yes.textContent = $('button', form).textContent;
    if (await askToConfirm(form.dataset.confirm)) form.submit();
    yes.textContent = usualLabel;
  };
}
