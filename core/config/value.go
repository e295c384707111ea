package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// value connects a key to its field. Errors never repeat the text, which may have come from a secret variable.
type value struct {
	set     func(text string) error
	setList func(items []string) error // nil unless the key takes a list
	show    func() string              // as YAML, or empty if it is unset; nil for a key that is checked but not kept
	secret  bool

	// addSection, for a list of sections, appends one and returns its keys, which hold until the next call.
	addSection func(prefix string) []key
}

// anyText is for a key that is accepted and not kept.
var anyText = value{set: func(string) error { return nil }}

// maxCPUs is the most that Linux's default affinity mask can name, and so also the most shards.
const maxCPUs = 1024

func numberValue[T int | int32 | int64](field *T, least, most int64) value {
	return value{
		set: func(text string) error {
			number, err := parseWhole(withoutDigitSeparators(text), least, most)
			*field = T(number)
			return err
		},
		show: func() string { return fmt.Sprint(*field) },
	}
}

func millisecondsValue(field *time.Duration, least, most int64) value {
	return value{
		set: func(text string) error {
			ms, err := parseWhole(withoutDigitSeparators(text), least, most)
			*field = time.Duration(ms) * time.Millisecond
			return err
		},
		show: func() string { return strconv.FormatInt(field.Milliseconds(), 10) },
	}
}

// amountValue takes a number of units, which may have a fraction.
func amountValue[T ~int64](field *T, unit T, least float64, most int64) value {
	decimal := func(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }
	return value{
		set: func(text string) error {
			amount, err := strconv.ParseFloat(withoutDigitSeparators(text), 64)
			if err != nil || math.IsNaN(amount) || amount < least || amount > float64(most) {
				return fmt.Errorf("must be a number from %s to %d, with no unit and a point before any fraction", decimal(least), most)
			}
			*field = T(math.Round(amount * float64(unit)))
			return nil
		},
		show: func() string { return decimal(float64(*field) / float64(unit)) },
	}
}

// withoutDigitSeparators allows 536_870_912, as YAML does.
func withoutDigitSeparators(number string) string {
	return strings.ReplaceAll(number, "_", "")
}

func switchValue(field *bool) value {
	return value{
		set: func(text string) (err error) {
			*field, err = parseSwitch(text)
			return err
		},
		show: func() string { return strconv.FormatBool(*field) },
	}
}

// eitherValue is a switch whose positions have names of their own.
func eitherValue(field *bool, off, on string) value {
	return value{
		set: func(text string) error {
			choice, err := oneOf(off, on)(text)
			*field = choice == on
			return err
		},
		show: func() string {
			if *field {
				return strconv.Quote(on)
			}
			return strconv.Quote(off)
		},
	}
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	default:
		return false, errors.New("must be true or false")
	}
}

// textValue keeps what parse makes of the text.
func textValue[T ~string](field *T, parse func(string) (string, error)) value {
	return value{
		set: func(text string) error {
			parsed, err := parse(text)
			*field = T(parsed)
			return err
		},
		show: func() string { return strconv.Quote(string(*field)) },
	}
}

// optional lets the text be empty.
func optional(parse func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		if text == "" {
			return "", nil
		}
		return parse(text)
	}
}

// oneOf accepts the choices in any letter case.
func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
		if i < 0 {
			return "", notOneOf(text, choices)
		}
		return choices[i], nil
	}
}

func levelValue(field *slog.Level) value {
	return value{
		set: func(text string) error {
			if strings.EqualFold(text, "warning") {
				text = "warn"
			}
			name, err := oneOf("debug", "info", "warn", "error")(text)
			if err != nil {
				return err
			}
			return field.UnmarshalText([]byte(name))
		},
		show: func() string { return strconv.Quote(strings.ToLower(field.String())) },
	}
}

func parseDirectory(text string) (string, error) {
	if text == "" {
		return "", errors.New("must name a directory")
	}
	return parsePath(text)
}

func parsePath(text string) (string, error) {
	if strings.HasPrefix(text, "~") {
		return "", errors.New("~ is not expanded; write ${HOME} or the full path")
	}
	return text, nil
}

func walRootsValue(c *Config) value {
	setList := func(items []string) error {
		var seen []string
		for _, item := range items {
			if _, err := parseDirectory(item); err != nil {
				return err
			}
			absolute, err := filepath.Abs(item)
			if err != nil {
				return err
			}
			if slices.Contains(seen, absolute) {
				return errors.New("names the same directory twice")
			}
			seen = append(seen, absolute)
		}
		c.Storage.LocalWALRoots = items
		return nil
	}
	return value{
		set: func(text string) error {
			if text == "" {
				return setList(nil)
			}
			return setList([]string{text})
		},
		setList: setList,
		show:    func() string { return quotedList(c.WALRoots()) },
	}
}

func cpusValue(field *[]int) value {
	set := func(text string) (err error) {
		*field, err = parseCPUs(text)
		return err
	}
	return value{
		set:     set,
		setList: commaJoined(set),
		show:    func() string { return strings.ReplaceAll(fmt.Sprint(*field), " ", ", ") },
	}
}

// commaJoined takes a YAML list for a key whose single value is already a comma-separated list.
func commaJoined(set func(string) error) func([]string) error {
	return func(items []string) error { return set(strings.Join(items, ",")) }
}

// parseCPUs reads a list as taskset does: 0-3,8.
func parseCPUs(list string) ([]int, error) {
	if list == "" {
		return nil, nil
	}
	var cpus []int
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := parseWhole(strings.TrimSpace(from), 0, maxCPUs-1)
		last, lastErr := parseWhole(strings.TrimSpace(to), first, maxCPUs-1)
		if firstErr != nil || lastErr != nil {
			return nil, fmt.Errorf("must list CPUs from 0 to %d, such as 0-3,8", maxCPUs-1)
		}
		for cpu := int(first); cpu <= int(last); cpu++ {
			if slices.Contains(cpus, cpu) {
				return nil, errors.New("names the same CPU twice")
			}
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// parseListenAddr takes host:port, or a port alone, which stays on loopback.
func parseListenAddr(text string) (string, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text = "127.0.0.1:" + text
	}
	host, port, err := splitAddr(text, 0)
	return net.JoinHostPort(host, port), err
}

var errWildcard = errors.New("must name a host that clients can reach; leave it empty to use the address that each client reached")

func parseAdvertisedAddr(text string) (string, error) {
	host, port, err := splitAddr(text, 1)
	if err == nil && isWildcard(host) {
		err = errWildcard
	}
	return net.JoinHostPort(host, port), err
}

var hostPattern = regexp.MustCompile(`^[\w.-]*$`)

func splitAddr(text string, leastPort int64) (host, port string, err error) {
	host, port, err = net.SplitHostPort(text)
	if _, ipErr := netip.ParseAddr(host); err != nil || ipErr != nil && !hostPattern.MatchString(host) {
		return "", "", errors.New("must be host:port with no scheme, such as 127.0.0.1:9092 or [::1]:9092")
	}
	number, err := parseWhole(port, leastPort, 65535)
	if err != nil {
		return "", "", fmt.Errorf("the port %w", err)
	}
	return host, strconv.FormatInt(number, 10), nil
}
