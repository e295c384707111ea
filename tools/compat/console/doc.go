// Package console tests the web console in headless Chromium, on real brokers with traffic. Each test sets a scene, and
// tours.js then uses the pages as a person would. A tour fails on any error in the browser's console, and on any request
// that is not for the broker.
//
// It needs Node.js with npm, and chromium on the PATH. With -screenshots DIR it saves each view in light and dark, and in a
// narrow window. Nothing imports it.
package console
