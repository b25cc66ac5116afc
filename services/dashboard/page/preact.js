// Only the type checker reads this file: the dashboard serves Preact's own module in its place. A browser could import
// `preact` by name only through an inline import map, which the page's Content-Security-Policy forbids.
export * from 'preact';
