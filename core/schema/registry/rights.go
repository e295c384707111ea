package registry

import (
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth/guard"
)

// topicOf returns the topic whose ACLs are a subject's too.
func topicOf(subjectName string) string {
	for _, suffix := range []string{"-value", "-key"} {
		if topic, ok := strings.CutSuffix(subjectName, suffix); ok && topic != "" {
			return topic
		}
	}
	return subjectName
}

// onSubject asks for op on the topic of the subject in a request's path.
func onSubject(op kmsg.ACLOperation) guard.Right {
	return guard.OnTopic(op, func(r *http.Request) string { return topicOf(r.PathValue("subject")) })
}

// sees reports whether the sender may know of a subject.
func (q *request) sees(subjectName string) bool {
	return q.sender.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topicOf(subjectName))
}

// checkSeesSchema refuses a sender that sees none of the subjects that have the request's id.
func (c *catalog) checkSeesSchema(q *request) error {
	for name, s := range c.subjects {
		if slices.ContainsFunc(s.Versions, func(v version) bool { return v.ID == q.id }) && q.sees(name) {
			return nil
		}
	}
	return refuse(forbidden, "The user %.250q lacks DESCRIBE on the topic of every subject that has schema %d.", q.sender.Name(), q.id)
}

// checkSeesReferences keeps a sender from reading another's schema through one that refers to it.
func (q *request) checkSeesReferences(references []Reference) error {
	for _, reference := range references {
		if refusal := guard.CheckTopic(q.sender, kmsg.ACLOperationDescribe, topicOf(reference.Subject)); refusal != nil {
			return turnedAway(refusal)
		}
	}
	return nil
}

func turnedAway(refusal *guard.RefusedError) error {
	codes := map[int]code{http.StatusUnauthorized: unauthorized, http.StatusForbidden: forbidden, http.StatusServiceUnavailable: unavailable}
	return &refusalError{codes[refusal.Status], refusal.Reason}
}
