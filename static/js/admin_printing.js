// The sheet of links to choose a password.
document.querySelector('#print').addEventListener('click', () => print());
