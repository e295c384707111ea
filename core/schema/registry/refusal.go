package registry

import "fmt"

// code is one of Confluent's error codes, whose first three digits are the HTTP status.
type code int

const (
	badRequest            code = 400
	noRoute               code = 404
	incompatible          code = 409
	badMediaType          code = 415
	unavailable           code = 503
	unauthorized          code = 40101
	forbidden             code = 40301
	subjectNotFound       code = 40401
	versionNotFound       code = 40402
	schemaNotFound        code = 40403
	subjectSoftDeleted    code = 40404
	subjectNotSoftDeleted code = 40405
	versionSoftDeleted    code = 40406
	versionNotSoftDeleted code = 40407
	levelNotSet           code = 40408
	modeNotSet            code = 40409
	invalidSchema         code = 42201
	invalidVersion        code = 42202
	invalidLevel          code = 42203
	invalidMode           code = 42204
	notPermitted          code = 42205
	referenceExists       code = 42206
	invalidSubject        code = 42208
	schemaTooLarge        code = 42209
	storeFailed           code = 50001
	timedOut              code = 50002
)

func (c code) status() int {
	if c < 1000 {
		return int(c)
	}
	return int(c / 100)
}

// refusalError is also the body of the answer. Tools match the wording of the common ones, so it is Confluent's.
type refusalError struct {
	Code    code   `json:"error_code"`
	Message string `json:"message"`
}

func (r *refusalError) Error() string { return r.Message }

func refuse(c code, format string, args ...any) error {
	return &refusalError{c, fmt.Sprintf(format, args...)}
}
