package iceberg

import (
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
)

// maxLoginBytes bounds the form that is a token request's login, and so has to be read before there is one.
const maxLoginBytes = 4 << 10

// exchangeGrant is how Java's client renews a token.
const exchangeGrant = "urn:ietf:params:oauth:grant-type:token-exchange"

// The answers of OAuth 2.
type (
	tokenAnswer struct {
		Token      string `json:"access_token"`
		Type       string `json:"token_type"`
		IssuedType string `json:"issued_token_type"`
		Seconds    int    `json:"expires_in"`
	}
	tokenFailure struct {
		Code   string `json:"error"`
		Reason string `json:"error_description"`
	}
)

// TokenAPI is the local catalog's OAuth 2 endpoint. Clients that are given credential=USER:PASSWORD trade those for a ticket there.
func TokenAPI() guard.API {
	return guard.API{Refuse: refuseToken, Authorization: formLogin, Tickets: true, Routes: []guard.Route{
		{Pattern: "POST /iceberg/v1/oauth/tokens", Needs: guard.AnyUser, Serve: serveToken},
	}}
}

func serveToken(w http.ResponseWriter, r *http.Request) {
	login := formLogin(r)
	grant := r.PostForm.Get("grant_type")
	byPassword := strings.HasPrefix(login, "Basic ") || strings.HasPrefix(login, auth.TicketScheme)
	if !byPassword || grant != "client_credentials" && grant != exchangeGrant {
		reply(w, http.StatusBadRequest, tokenFailure{"unsupported_grant_type", "only a user and a password, or a token that was given for them, are traded for a token"})
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	ticket := auth.SubjectOf(r.Context()).Ticket(time.Now())
	reply(w, http.StatusOK, tokenAnswer{ticket, "bearer", "urn:ietf:params:oauth:token-type:access_token", int(auth.TicketLifetime.Seconds())})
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
		return r.Header.Get("Authorization")
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(r.PostForm.Get("client_id")+":"+r.PostForm.Get("client_secret")))
}
