package config

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// optionalValue is text that may be empty, and is then left out of Config.YAML.
func optionalValue[T ~string](field *T, parse func(string) (string, error)) value {
	v := textValue(field, optional(parse))
	v.show = unlessItShows(`""`, v.show)
	return v
}

// unlessItShows makes show return nothing for a key that is as good as unset.
func unlessItShows(unset string, show func() string) func() string {
	return func() string {
		if text := show(); text != unset {
			return text
		}
		return ""
	}
}

// secretValue is an optionalValue that neither an error nor Config.YAML shows.
func secretValue[T ~string](field *T, parse func(string) (string, error)) value {
	v := optionalValue(field, func(text string) (string, error) {
		if text == mask {
			return "", errors.New("this is the mask that config check prints; write the secret itself, or ${NAME}")
		}
		return parse(text)
	})
	v.secret, v.show = true, unlessItShows(`""`, func() string { return strconv.Quote(Secret(*field).String()) })
	return v
}

// matching takes text that fits a regular expression, which says describes. The expression is compiled on first use,
// since a counted repeat takes milliseconds, which every start of every command would pay.
func matching(expression, says string) func(string) (string, error) {
	form := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	return func(text string) (string, error) {
		if !form().MatchString(text) {
			return "", errors.New("must be " + says)
		}
		return text, nil
	}
}

func inLowerCase(parse func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) { return parse(strings.ToLower(text)) }
}

func parseLine(text string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "", errors.New("must be one line, with no invisible characters")
	}
	return text, nil
}

func parseWord(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return "", errors.New("must be one word, with no spaces")
	}
	return parseLine(text)
}

var errCredentialsInURL = errors.New("a URL may not hold a user, a password or a query; credentials have keys of their own")

// parseURL takes only URLs that are safe to log.
func parseURL(text string) (string, error) {
	if strings.ContainsAny(text, "@?#") { // before parsing, since a password with a slash in it passes for a path
		return "", errCredentialsInURL
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return "", errors.New("must be a URL that starts with https:// or http://")
	}
	if port := parsed.Port(); port != "" {
		if _, err := parseWhole(port, 1, 65535); err != nil {
			return "", errors.New("the port " + err.Error())
		}
	}
	return parsed.String(), nil
}

// parseBaseURL is parseURL for a URL that paths are added to.
func parseBaseURL(text string) (string, error) {
	return parseURL(strings.TrimRight(text, "/"))
}
