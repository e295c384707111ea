package guard

import (
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
)

// Right is what a route asks of its sender. The zero Right is none that a Table takes.
type Right struct {
	open  bool
	check func(auth.Subject, *http.Request) *RefusedError
}

var (
	// Open asks for nothing, not even a client certificate. It is for health probes.
	Open = Right{open: true}
	// AnyUser asks only for a login. It is for routes that show nothing of any topic, and for those whose handler decides,
	// by auth.SubjectOf, what to show.
	AnyUser = Right{check: func(auth.Subject, *http.Request) *RefusedError { return nil }}
)

// OnCluster asks for op on the cluster.
func OnCluster(op kmsg.ACLOperation) Right {
	return Right{check: func(subject auth.Subject, _ *http.Request) *RefusedError {
		if subject.MayCluster(op) {
			return nil
		}
		return forbid("the user %.250q lacks %v on the cluster", subject.Name(), op)
	}}
}

// OnTopic asks for op on the topic that a request is about. topicOf must not read the body.
func OnTopic(op kmsg.ACLOperation, topicOf func(*http.Request) string) Right {
	return Right{check: func(subject auth.Subject, r *http.Request) *RefusedError { return CheckTopic(subject, op, topicOf(r)) }}
}

// OnPathTopic asks for op on the topic that stands for {topic} in the route's pattern.
func OnPathTopic(op kmsg.ACLOperation) Right {
	return OnTopic(op, func(r *http.Request) string { return r.PathValue("topic") })
}

// OnQueryGroup asks for op on the group that the query parameter "group" names. A group's id may be any text, so it has
// no place in a path.
func OnQueryGroup(op kmsg.ACLOperation) Right {
	return Right{check: func(subject auth.Subject, r *http.Request) *RefusedError {
		if id := r.URL.Query().Get("group"); !subject.May(op, kmsg.ACLResourceTypeGroup, id) {
			return forbid("the user %.250q lacks %v on the group %.250q", subject.Name(), op, id)
		}
		return nil
	}}
}

// CheckTopic refuses a subject that lacks op on the topic.
func CheckTopic(subject auth.Subject, op kmsg.ACLOperation, topic string) *RefusedError {
	if subject.May(op, kmsg.ACLResourceTypeTopic, topic) {
		return nil
	}
	return forbid("the user %.250q lacks %v on the topic %.250q", subject.Name(), op, topic)
}
