package servers

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// KafkaVersion is the release of Apache Kafka that StartKafka and Java run.
const KafkaVersion = "4.4.0"

const (
	copyDependenciesGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
	progressInterval     = 10 * time.Second
)

//go:embed pom.xml
var pom []byte

// Java returns a command that runs mainClass on Kafka's classpath, such as one
// of its console tools or a single .java source file. It logs warnings and
// errors to standard error. Pass it to Run to have it die with this process.
func Java(ctx context.Context, mainClass string, args ...string) (*exec.Cmd, error) {
	argv, err := javaArgv(ctx, nil, mainClass, args...)
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, argv[0], argv[1:]...), nil
}

func javaArgv(ctx context.Context, jvmFlags []string, mainClass string, args ...string) ([]string, error) {
	java, err := exec.LookPath("java")
	if err != nil {
		return nil, fmt.Errorf("running Kafka needs Java 17 or later: %w", err)
	}
	libs, err := kafkaLibs(ctx)
	if err != nil {
		return nil, fmt.Errorf("fetching Kafka %s: %w", KafkaVersion, err)
	}
	base := []string{
		java, "-cp", filepath.Join(libs, "*"),
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
	}
	return slices.Concat(base, jvmFlags, []string{mainClass}, args), nil
}

// kafkaLibs returns the directory of Kafka's jars, and fetches them if it does
// not exist. It appears by a rename, so it is never incomplete.
func kafkaLibs(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(pom)
	dir := filepath.Join(cache, "penstock", fmt.Sprintf("kafka-%s-%x", KafkaVersion, digest[:4]))
	libs := filepath.Join(dir, "libs")
	return libs, withLock(ctx, dir, func() error {
		if _, err := os.Stat(libs); err == nil {
			return nil
		}
		partial := libs + ".partial"
		if err := fetchJars(ctx, dir, partial); err != nil {
			return err
		}
		return os.Rename(partial, libs)
	})
}

func fetchJars(ctx context.Context, projectDir, jarDir string) error {
	if _, err := exec.LookPath("mvn"); err != nil {
		return fmt.Errorf("it needs Maven: %w", err)
	}
	if err := os.RemoveAll(jarDir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(projectDir, "pom.xml"), pom, 0o600); err != nil {
		return err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet",
		"-Dkafka.version="+KafkaVersion, "-DoutputDirectory="+jarDir, copyDependenciesGoal)
	maven.Dir = projectDir

	fmt.Fprintf(os.Stderr, "fetching Apache Kafka %s through Maven, once, into %s\n", KafkaVersion, projectDir)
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
