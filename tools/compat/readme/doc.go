// Package readme runs the README's commands as a new user would, and compares what they print with what it shows:
// from a clone, the tarball and the Debian package, and on a host that nobody has tuned. Nothing imports it.
//
// Run as root, each test gets a network and mounts of its own, in which the user is nobody, the checkout is hidden and
// dpkg changes only an overlay. Run as anyone else, the tests need the default ports free, and unpack the package in
// place of installing it. They must never change the machine, or talk to a broker that they did not start.
package readme
