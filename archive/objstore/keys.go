package objstore

import (
	"fmt"
	"io/fs"
	"strings"
)

// CheckKey refuses a key that could leave a store's root or name one object in two ways.
func CheckKey(key string) error {
	if key == "." || !fs.ValidPath(key) {
		return fmt.Errorf("%q is not a key: it must be a relative path with no empty, . or .. element", key)
	}
	return nil
}

// CheckPrefix refuses what List cannot take: anything but a key with a slash after it, or "" for the whole store.
func CheckPrefix(prefix string) error {
	if prefix == "" {
		return nil
	}
	key, ok := strings.CutSuffix(prefix, "/")
	if !ok {
		return fmt.Errorf("the prefix %q does not end in a slash", prefix)
	}
	return CheckKey(key)
}
