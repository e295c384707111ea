package s3

import (
	"fmt"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/penstock-io/penstock/core/config"
)

// credentialsOf returns the configured keys, or else the usual sources, which the first request consults.
func credentialsOf(d config.Durable, region string) *credentials.Credentials {
	if d.AccessKey != "" {
		return credentials.NewStaticV4(d.AccessKey, string(d.SecretKey), string(d.SessionToken))
	}
	sources := []source{
		{"the environment", &credentials.EnvAWS{}},
		{"the shared credentials file", &credentials.FileAWSCredentials{}},
	}
	if mayHaveRole() {
		sources = append(sources, source{"a role", &credentials.IAM{Region: region}})
	}
	return credentials.New(&chain{sources: sources})
}

// mayHaveRole is false if only the instance metadata service could give one and that is ruled out,
// which minio-go does not check.
func mayHaveRole() bool {
	for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} {
		if os.Getenv(name) != "" {
			return true
		}
	}
	return !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true")
}

type source struct {
	name string
	credentials.Provider
}

// chain takes the first source that has keys. If none has, it says why, where minio-go's own would go on unsigned.
type chain struct {
	sources []source
	current credentials.Provider
}

func (c *chain) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	c.current = nil
	var reasons []string
	for _, source := range c.sources {
		value, err := source.RetrieveWithCredContext(cc)
		if err == nil && value.AccessKeyID != "" {
			c.current = source
			return value, nil
		}
		if err == nil {
			reasons = append(reasons, "none in "+source.name)
		} else {
			reasons = append(reasons, fmt.Sprintf("%s: %v", source.name, err))
		}
	}
	return credentials.Value{}, fmt.Errorf("no credentials: access_key is not set; %s", strings.Join(reasons, "; "))
}

func (c *chain) Retrieve() (credentials.Value, error) { return c.RetrieveWithCredContext(nil) }

func (c *chain) IsExpired() bool { return c.current == nil || c.current.IsExpired() }
