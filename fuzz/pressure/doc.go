// Package pressure holds a broker to a memory cap, and checks that an ordinary client is served beside thousands that
// idle, stall, or send what is too large. It has only tests.
package pressure
