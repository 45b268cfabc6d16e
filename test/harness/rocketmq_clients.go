package harness

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"topicgate/adapters/rocketmq/managed"
)

// rocketMQLogging sends a remoting client's warnings to standard error, with the lines in which it names its peers.
const rocketMQLogging = `<configuration>
  <appender name="err" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder><pattern>%d{HH:mm:ss.SSS} %p %c{0} %m %ex{1}%n</pattern></encoder>
  </appender>
  <logger name="RocketmqRemoting" level="INFO"/>
  <root level="WARN"><appender-ref ref="err"/></root>
</configuration>
`

// RocketMQProgram is a main class that runs with one of RocketMQ's Java clients.
type RocketMQProgram struct{ class, dir, classPath string }

// CompileRocketMQJava compiles a folder of sources against the Java remoting client and the admin library, with warnings as errors.
func CompileRocketMQJava(t testing.TB, mainClass, folder string) *RocketMQProgram {
	t.Helper()
	return newRocketMQProgram(t, mainClass, rocketMQJars).compile(t, folder)
}

// CompileRocketMQGRPCJava is CompileRocketMQJava for the Java gRPC client.
func CompileRocketMQGRPCJava(t testing.TB, mainClass, folder string) *RocketMQProgram {
	t.Helper()
	return newRocketMQProgram(t, mainClass, managed.GRPCClientJars).compile(t, folder)
}

// MQAdmin returns a call of mqadmin, which signs its requests if there is an access key.
// It exits with status 0 also when its command fails, so read its output.
func MQAdmin(t testing.TB, nameServer, accessKey, secretKey string, args ...string) *exec.Cmd {
	t.Helper()
	program := newRocketMQProgram(t, "org.apache.rocketmq.tools.command.MQAdminStartup", rocketMQJars)
	if accessKey != "" {
		Check(t, os.Mkdir(filepath.Join(program.dir, "conf"), 0o700))
		keys := fmt.Appendf(nil, "accessKey: %q\nsecretKey: %q\n", accessKey, secretKey)
		Check(t, os.WriteFile(filepath.Join(program.dir, "conf", "tools.yml"), keys, 0o600))
	}
	return program.Command(nameServer, args...)
}

// Command returns a call of the program, for Start or Run. The program finds the name server, or gRPC endpoint, in the
// property rocketmq.namesrv.addr. It is never left out, since a remoting client that has none asks a public host.
func (p *RocketMQProgram) Command(nameServer string, args ...string) *exec.Cmd {
	flags := []string{
		"-Xmx512m", "-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + p.dir, "-Duser.home=" + p.dir, "-Drocketmq.home.dir=" + p.dir,
		"-Drocketmq.namesrv.addr=" + nameServer, "-Drmq.logback.configurationFile=" + filepath.Join(p.dir, "logging.xml"),
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED", "-cp", p.classPath, p.class,
	}
	return exec.Command(javaTool("java"), slices.Concat(quickJVM, flags, args)...)
}

func rocketMQJars(ctx context.Context, logger *slog.Logger) (string, error) {
	return managed.Jars(ctx, managed.DefaultVersion, logger)
}

func newRocketMQProgram(t testing.TB, class string, jars func(context.Context, *slog.Logger) (string, error)) *RocketMQProgram {
	t.Helper()
	skipIfShort(t)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	lib, err := jars(ctx, slog.Default())
	Check(t, err)
	dir, err := suiteDir("java")
	Check(t, err)
	Check(t, os.WriteFile(filepath.Join(dir, "logging.xml"), []byte(rocketMQLogging), 0o600))
	return &RocketMQProgram{class: class, dir: dir, classPath: dir + string(os.PathListSeparator) + filepath.Join(lib, "*")}
}

func (p *RocketMQProgram) compile(t testing.TB, folder string) *RocketMQProgram {
	t.Helper()
	sources, err := filepath.Glob(filepath.Join(folder, "*.java"))
	Check(t, err)
	flags := []string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all,-path,-classfile", "-Werror", "-cp", p.classPath, "-d", p.dir}
	MustRun(t, exec.Command(javaTool("javac"), append(flags, sources...)...))
	return p
}
