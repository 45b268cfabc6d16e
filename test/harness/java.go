package harness

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"topicgate/adapters/kafka/managed"
)

// javaLogging sends warnings to standard error, with the network client's debug lines on connections.
const javaLogging = `rootLogger.level=warn
rootLogger.appenderRef.err.ref=err
appender.err.type=Console
appender.err.name=err
appender.err.target=SYSTEM_ERR
appender.err.layout.type=PatternLayout
appender.err.layout.pattern=%p %c{1} %m%notEmpty{: %ex{1}}%n
logger.network.name=org.apache.kafka.clients.NetworkClient
logger.network.level=debug
logger.network.filter.dials.type=RegexFilter
logger.network.filter.dials.regex=(?s).*(Sending|Received) [A-Z_]+ (request|response).*
logger.network.filter.dials.onMatch=DENY
logger.network.filter.dials.onMismatch=NEUTRAL
`

// JavaProgram is a main class that runs with the jars of the default Kafka release.
type JavaProgram struct{ class, dir, classPath string }

// CompileJava compiles one class of the unnamed package, with warnings as errors.
// Modules are further parts of Kafka that it needs, such as "kafka-streams".
func CompileJava(t testing.TB, class, source string, modules ...string) *JavaProgram {
	t.Helper()
	skipIfShort(t)
	program, err := compileJava(class, source, modules)
	Check(t, err)
	return program
}

// KafkaTool returns a main class of Kafka's own, such as org.apache.kafka.tools.TopicCommand.
func KafkaTool(t testing.TB, class string, modules ...string) *JavaProgram {
	t.Helper()
	skipIfShort(t)
	program, err := newJavaProgram(class, modules)
	Check(t, err)
	return program
}

// Command returns a call of the program, for Start or Run.
func (p *JavaProgram) Command(args ...string) *exec.Cmd {
	flags := []string{"-Xmx512m", "-Djava.io.tmpdir=" + p.dir, "-cp", p.classPath, p.class}
	return exec.Command(javaTool("java"), slices.Concat(quickJVM, flags, args)...)
}

// JavaPropertiesFile writes JavaProperties to a file, for a tool's --command-config.
func (c Connection) JavaPropertiesFile(t testing.TB) string {
	t.Helper()
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	var text strings.Builder
	for key, value := range c.JavaProperties() {
		fmt.Fprintf(&text, "%s=%s\n", key, escape.Replace(value))
	}
	path := filepath.Join(t.TempDir(), "client.properties")
	Check(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

func newJavaProgram(class string, modules []string) (*JavaProgram, error) {
	lib, err := jars(managed.DefaultVersion, modules...)
	if err != nil {
		return nil, err
	}
	dir, err := suiteDir("java")
	if err != nil {
		return nil, err
	}
	program := &JavaProgram{class: class, dir: dir, classPath: dir + string(os.PathListSeparator) + filepath.Join(lib, "*")}
	return program, os.WriteFile(filepath.Join(dir, "log4j2.properties"), []byte(javaLogging), 0o600)
}

func compileJava(class, source string, modules []string) (*JavaProgram, error) {
	program, err := newJavaProgram(class, modules)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(program.dir, class+".java")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(javaTool("javac"), "-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all", "-Werror", "-cp", program.classPath, "-d", program.dir, file)
	if output, err := execute(context.Background(), cmd); err != nil {
		return nil, fmt.Errorf("compile %s: %w\n%s", class, err, output.Stderr)
	}
	return program, nil
}

func jars(version string, modules ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	return managed.Jars(ctx, version, slog.Default(), modules...)
}

func javaTool(name string) string {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		return filepath.Join(home, "bin", name)
	}
	return name
}
