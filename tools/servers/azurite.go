package servers

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

const (
	azuritePackage = "azurite@3.37.0"
	azuriteAccount = "penstocktest"
	azuriteKey     = "azurite-secret-for-tests"
)

// Azurite returns a container on an emulator of Azure Blob Storage that runs until the test ends.
func Azurite(tb testing.TB) ObjectStore {
	tb.Helper()
	bin, err := NPM(tb.Context(), azuritePackage)
	Need(tb, err, "Azurite is installed by npm: put Node.js and npm on the PATH")
	return forTest(tb, func(ctx context.Context, dir string) (*Process, ObjectStore, error) {
		return startAzurite(ctx, bin, dir)
	})
}

func startAzurite(ctx context.Context, bin, dir string) (*Process, ObjectStore, error) {
	key := base64.StdEncoding.EncodeToString([]byte(azuriteKey))
	// It has no health route, but refuses a request that names no account.
	p, err := startHTTP(ctx, dir, "/", http.StatusBadRequest, func(p *Process) []string {
		host, port, _ := strings.Cut(p.Addr, ":")
		return []string{
			"env", "AZURITE_ACCOUNTS=" + azuriteAccount + ":" + key,
			filepath.Join(bin, "azurite-blob"), "--blobHost", host, "--blobPort", port, "--location", p.Dir,
			"--silent", "--disableTelemetry", "--skipApiVersionCheck",
		}
	})
	if err != nil {
		return nil, ObjectStore{}, err
	}
	endpoint := "http://" + p.Addr + "/" + azuriteAccount
	if err := createContainer(ctx, endpoint); err != nil {
		return nil, ObjectStore{}, errors.Join(err, p.Kill())
	}
	return p, ObjectStore{config.Durable{
		Backend:     config.BackendAzure,
		Root:        storeBucket + "/" + storePrefix,
		Endpoint:    endpoint,
		AccountName: azuriteAccount,
		AccountKey:  config.Secret(key),
	}}, nil
}

// createContainer signs its one request itself, which spares every user of this package Azure's SDK.
func createContainer(ctx context.Context, endpoint string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, endpoint+"/"+storeBucket+"?restype=container", nil)
	if err != nil {
		return err
	}
	const version, emptyStandardHeaders = "2021-12-02", 11
	date := time.Now().UTC().Format(http.TimeFormat)
	signature := hmac.New(sha256.New, []byte(azuriteKey))
	fmt.Fprintf(signature, "PUT\n%sx-ms-date:%s\nx-ms-version:%s\n/%s%s\nrestype:container",
		strings.Repeat("\n", emptyStandardHeaders), date, version, azuriteAccount, request.URL.Path)
	request.Header.Set("x-ms-date", date)
	request.Header.Set("x-ms-version", version)
	request.Header.Set("Authorization", "SharedKey "+azuriteAccount+":"+base64.StdEncoding.EncodeToString(signature.Sum(nil)))
	return expect(request, http.StatusCreated)
}
