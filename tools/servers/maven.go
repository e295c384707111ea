package servers

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	// KafkaVersion is the release of Apache Kafka in KafkaClasspath.
	KafkaVersion = "4.4.0"
	// ConnectVersion is the release in ConnectClasspath: the newest for which
	// Maven offered both the file connectors and MirrorMaker.
	ConnectVersion = "4.3.1"

	copyDependenciesGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
	progressInterval     = 10 * time.Second
)

var (
	//go:embed pom.xml
	kafkaPOM []byte
	//go:embed connect-pom.xml
	connectPOM []byte
)

// KafkaClasspath holds Kafka's broker, clients, tools and Streams. It needs
// Java and, the first time, Maven.
func KafkaClasspath(ctx context.Context) (Classpath, error) {
	return release{version: KafkaVersion, pom: kafkaPOM}.classpath(ctx)
}

// ConnectClasspath holds Kafka Connect with its file connectors, and
// MirrorMaker 2. It needs Java and, the first time, Maven.
func ConnectClasspath(ctx context.Context) (Classpath, error) {
	return release{version: ConnectVersion, pom: connectPOM}.classpath(ctx)
}

// release is the jars that a POM names, at one version of Kafka.
type release struct {
	version string
	pom     []byte
}

// classpath fetches the jars unless they are in the user's cache. Their
// directory appears by a rename, so it is never incomplete.
func (r release) classpath(ctx context.Context) (Classpath, error) {
	if _, err := exec.LookPath("java"); err != nil {
		return nil, fmt.Errorf("running Kafka needs Java 17 or later: %w", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(r.pom)
	dir := filepath.Join(cache, "penstock", fmt.Sprintf("kafka-%s-%x", r.version, digest[:4]))
	libs := filepath.Join(dir, "libs")
	err = withLock(ctx, dir, func() error {
		if _, err := os.Stat(libs); err == nil {
			return nil
		}
		partial := libs + ".partial"
		if err := r.fetchJars(ctx, dir, partial); err != nil {
			return err
		}
		return os.Rename(partial, libs)
	})
	if err != nil {
		return nil, fmt.Errorf("fetching Kafka %s: %w", r.version, err)
	}
	return Classpath{filepath.Join(libs, "*")}, nil
}

func (r release) fetchJars(ctx context.Context, projectDir, jarDir string) error {
	if _, err := exec.LookPath("mvn"); err != nil {
		return fmt.Errorf("it needs Maven: %w", err)
	}
	if err := os.RemoveAll(jarDir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(projectDir, "pom.xml"), r.pom, 0o600); err != nil {
		return err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet",
		"-Dkafka.version="+r.version, "-DoutputDirectory="+jarDir, copyDependenciesGoal)
	maven.Dir = projectDir

	fmt.Fprintf(os.Stderr, "fetching Apache Kafka %s through Maven, once, into %s\n", r.version, projectDir)
	done := make(chan struct{})
	defer close(done)
	go reportProgress(done)
	_, err := output(maven)
	return err
}

func reportProgress(done <-chan struct{}) {
	start := time.Now()
	for {
		select {
		case <-done:
			return
		case <-time.After(progressInterval):
			fmt.Fprintf(os.Stderr, "still fetching Kafka (%v)\n", time.Since(start).Round(time.Second))
		}
	}
}
