package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// clientJVMFlags suit a program that runs for seconds beside others: too short
// a life to repay the optimizing compiler or a concurrent collector.
var clientJVMFlags = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-XX:-UsePerfData"}

// Classpath is where a JVM finds its classes. Programs on one log warnings and
// errors to standard error.
type Classpath []string

// Java is Command on KafkaClasspath.
func Java(ctx context.Context, mainClass string, args ...string) (*exec.Cmd, error) {
	classpath, err := KafkaClasspath(ctx)
	if err != nil {
		return nil, err
	}
	return classpath.Command(ctx, mainClass, args...), nil
}

// Command returns a command that runs mainClass, such as one of Kafka's
// console tools. Pass it to Run to have it die with this process.
func (c Classpath) Command(ctx context.Context, mainClass string, args ...string) *exec.Cmd {
	argv := c.argv(clientJVMFlags, mainClass, args...)
	return exec.CommandContext(ctx, argv[0], argv[1:]...)
}

// Start runs mainClass in dir until it is stopped, and returns at once.
func (c Classpath) Start(dir, mainClass string, args ...string) (*Process, error) {
	p, err := newProcess(dir)
	if err != nil {
		return nil, err
	}
	// Native libraries are unpacked there, and a killed JVM leaves them behind.
	flags := append(slices.Clone(clientJVMFlags), "-Djava.io.tmpdir="+p.Dir)
	p.argv = c.argv(flags, mainClass, args...)
	if err := p.start(context.Background()); err != nil {
		return nil, err
	}
	return p, nil
}

// Compile compiles Java source files into dir, and returns c with dir added.
func (c Classpath) Compile(ctx context.Context, dir string, sources ...string) (Classpath, error) {
	args := []string{"-cp", c.String(), "-d", dir, "-proc:none"}
	for _, flag := range clientJVMFlags {
		args = append(args, "-J"+flag)
	}
	if _, err := output(exec.CommandContext(ctx, "javac", append(args, sources...)...)); err != nil {
		return nil, fmt.Errorf("compiling %v: %w", sources, err)
	}
	return append(slices.Clone(c), dir), nil
}

func (c Classpath) String() string { return strings.Join(c, string(os.PathListSeparator)) }

func (c Classpath) argv(jvmFlags []string, mainClass string, args ...string) []string {
	base := []string{
		"java", "-cp", c.String(),
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
	}
	return slices.Concat(base, jvmFlags, []string{mainClass}, args)
}
