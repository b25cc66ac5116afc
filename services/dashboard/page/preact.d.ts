// The dashboard serves `preact.js` from node_modules. Importing it as `preact` would need an inline import map, which
// the page's Content-Security-Policy forbids.
export * from 'preact';
