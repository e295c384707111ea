package auth

import (
	"context"
	"crypto/tls"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Anonymous is the name of a client that has not said who it is.
	Anonymous = "ANONYMOUS"
	// ClusterName is the name of the one resource of the type Cluster.
	ClusterName = "kafka-cluster"
)

// Subject is who asks, and from where. The zero Subject may do nothing. Its methods take no lock, allocate nothing and
// always apply the newest rules.
type Subject struct {
	authority *Authority
	name      string
	host      netip.Addr
	super     bool
}

// Subject returns a user who has logged in. With auth off, or on a nil Authority, it may do everything.
func (a *Authority) Subject(name string, host netip.Addr) Subject {
	super := !a.Enabled()
	if !super {
		_, super = a.superusers[name]
	}
	return Subject{authority: a, name: name, host: host.Unmap().WithZone(""), super: super}
}

// Name returns the user's name, without "User:".
func (s Subject) Name() string { return s.name }

// May reports whether the subject may do op to a resource: an ACL must allow it, and none deny it.
func (s Subject) May(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return s.super || s.permitted(kind, name).has(op)
}

// MayCluster is May for the cluster.
func (s Subject) MayCluster(op kmsg.ACLOperation) bool {
	return s.May(op, kmsg.ACLResourceTypeCluster, ClusterName)
}

// MayAny reports whether there can be a resource of this kind to which the subject may do op.
func (s Subject) MayAny(op kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	return s.super || s.authority != nil && s.authority.rules.Load().permitsAny(s, op, kind)
}

// Operations returns all that the subject may do to a resource, as Kafka's bit set of authorized operations.
func (s Subject) Operations(kind kmsg.ACLResourceType, name string) int32 {
	if s.super {
		return int32(operationsOn[kind])
	}
	return int32(operationsOn[kind] & s.permitted(kind, name))
}

func (s Subject) permitted(kind kmsg.ACLResourceType, name string) operations {
	if s.authority == nil {
		return 0
	}
	return s.authority.rules.Load().verdict(s, kind, name, true).permitted()
}

// CertificateName returns the subject of the client's verified certificate as Kafka writes it: by RFC 2253, which is
// the certificate's own order reversed.
func CertificateName(state tls.ConnectionState) (name string, ok bool) {
	if len(state.VerifiedChains) == 0 {
		return "", false
	}
	name, ok = distinguishedName(state.VerifiedChains[0][0].RawSubject)
	return name, ok && checkName(name) == nil
}

type subjectKey struct{}

// WithSubject returns a context that carries s.
func WithSubject(ctx context.Context, s Subject) context.Context {
	return context.WithValue(ctx, subjectKey{}, s)
}

// SubjectOf returns the subject that ctx carries, or the one that may do nothing.
func SubjectOf(ctx context.Context) Subject {
	s, _ := ctx.Value(subjectKey{}).(Subject)
	return s
}
