package floor

import (
	"bytes"
	"fmt"
	"strconv"
)

const receipt = `{"status":"ok","metadata":{"topic":"plain","partition":10,"offset":100000}}` + "\n"

// published is the answer to every HTTP publish, as long as the gateway's.
var published = fmt.Sprintf("HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 1970 00:00:00 GMT\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
	len(receipt), receipt)

// isPublish tells HTTP from Kafka, where these four bytes would announce a request of over a gigabyte.
func isPublish(b []byte) bool { return bytes.HasPrefix(b, []byte("POST")) }

// publishSize is frameSize for a publish.
func publishSize(b []byte) int {
	head, body, complete := bytes.Cut(b, []byte("\r\n\r\n"))
	if !complete {
		return len(b) + 1
	}
	_, length, _ := bytes.Cut(head, []byte("Content-Length: "))
	length, _, _ = bytes.Cut(length, []byte("\r"))
	bodyBytes, _ := strconv.Atoi(string(length)) // without one there is no body
	return len(b) - len(body) + bodyBytes
}
