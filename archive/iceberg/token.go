package iceberg

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/penstock-io/penstock/core/auth/guard"
)

// Iceberg's clients, given credential=USER:PASSWORD, trade those for a bearer token. The token that they get here is the
// same two again, as Basic authentication spells them. So it is good at every broker and across restarts, until the
// password changes, and it is as secret as the password.
const (
	tokenPrefix = "penstock."
	// maxLoginBytes bounds the form that is a token request's login, and so has to be read before there is one.
	maxLoginBytes = 4 << 10
)

// The answers of OAuth 2.
type (
	tokenAnswer struct {
		Token      string `json:"access_token"`
		Type       string `json:"token_type"`
		IssuedType string `json:"issued_token_type"`
	}
	tokenFailure struct {
		Code   string `json:"error"`
		Reason string `json:"error_description"`
	}
)

// TokenAPI is the local catalog's OAuth 2 endpoint, for the client-credentials grant.
func TokenAPI() guard.API {
	return guard.API{Refuse: refuseToken, Authorization: formLogin, Routes: []guard.Route{
		{Pattern: "POST /iceberg/v1/oauth/tokens", Needs: guard.AnyUser, Serve: serveToken},
	}}
}

func serveToken(w http.ResponseWriter, r *http.Request) {
	login, isBasic := strings.CutPrefix(formLogin(r), "Basic ")
	if !isBasic || r.PostForm.Get("grant_type") != "client_credentials" {
		reply(w, http.StatusBadRequest, tokenFailure{"unsupported_grant_type", "only client_credentials, with a user and a password, are traded for a token"})
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	reply(w, http.StatusOK, tokenAnswer{tokenPrefix + login, "bearer", "urn:ietf:params:oauth:token-type:access_token"})
}

func refuseToken(w http.ResponseWriter, refusal *guard.RefusedError) {
	code := "invalid_client"
	if refusal.Status == http.StatusServiceUnavailable {
		code = "temporarily_unavailable"
	}
	reply(w, refusal.Status, tokenFailure{code, refusal.Reason})
}

// formLogin returns a token request's login as an Authorization header.
func formLogin(r *http.Request) string {
	r.Body = http.MaxBytesReader(nil, r.Body, maxLoginBytes)
	if r.ParseForm() != nil || !r.PostForm.Has("client_secret") {
		return headerLogin(r)
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(r.PostForm.Get("client_id")+":"+r.PostForm.Get("client_secret")))
}

// headerLogin returns the Authorization header, with a token of serveToken's turned back.
func headerLogin(r *http.Request) string {
	header := r.Header.Get("Authorization")
	if login, ours := strings.CutPrefix(header, "Bearer "+tokenPrefix); ours {
		return "Basic " + login
	}
	return header
}
