package managed

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"topicgate/adapters/internal/jvm"
)

var (
	versionPattern = regexp.MustCompile(`^(3\.9|[4-9]\.\d{1,2})\.\d{1,2}$`)
	modulePattern  = regexp.MustCompile(`^[a-z][a-z0-9-]{0,63}$`)
)

func checkVersion(version string) error {
	if !versionPattern.MatchString(version) {
		return fmt.Errorf("version %q is not a Kafka release from 3.9 on, such as %s", version, DefaultVersion)
	}
	return nil
}

// Jars returns the cached folder that holds the broker and its command-line tools, and fetches
// it on first use. Modules are further parts of that release, such as "kafka-streams".
func Jars(ctx context.Context, version string, logger *slog.Logger, modules ...string) (string, error) {
	if err := checkVersion(version); err != nil {
		return "", err
	}
	dependencies := []string{
		dependency("org.apache.kafka", "kafka_2.13", version),
		dependency("org.apache.kafka", "kafka-tools", version),
		loggingFor(version).dependency,
	}
	for _, module := range modules {
		if !modulePattern.MatchString(module) {
			return "", fmt.Errorf("module %q is not a Maven artifact name", module)
		}
		dependencies = append(dependencies, dependency("org.apache.kafka", module, version))
	}
	return jvm.Fetch(ctx, "kafka-"+version, fmt.Sprintf(pom, strings.Join(dependencies, "\n    ")), logger)
}

const pom = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>topicgate</groupId><artifactId>kafka</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>
    %s
  </dependencies>
</project>
`

func dependency(group, artifact, version string) string {
	return fmt.Sprintf("<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>", group, artifact, version)
}

// logging sends a release's log to standard output.
type logging struct{ dependency, flag, settings string }

const loggingFile = "logging.properties"

// Kafka 4 moved from reload4j to Log4j 2.
func loggingFor(version string) logging {
	if strings.HasPrefix(version, "3.") {
		return logging{
			dependency: dependency("org.slf4j", "slf4j-reload4j", "1.7.36"),
			flag:       "-Dlog4j.configuration=file:" + loggingFile,
			settings: `log4j.rootLogger=INFO, out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1} %m%n
`,
		}
	}
	return logging{
		dependency: dependency("org.apache.logging.log4j", "log4j-slf4j-impl", "2.25.5"),
		flag:       "-Dlog4j2.configurationFile=" + loggingFile,
		settings:   jvm.Log4j2Console,
	}
}
