package managed

import (
	"maps"
	"os"
	"runtime"
	"strconv"

	"topicgate/adapters/internal/jvm"
)

// The contents of a broker's folder, beside its log.
const (
	settingsFile = "standalone.conf"
	loggingFile  = "logging.properties"
	dataDir      = "data"
)

// RequiredJVMFlags returns the flags that Pulsar's servers need on Java 17 and later.
func RequiredJVMFlags() []string {
	flags := []string{"-Djava.net.preferIPv4Stack=true", "-Dio.netty.tryReflectionSetAccessible=true"}
	for _, opened := range []string{
		"java.base/java.io", "java.base/java.nio", "java.base/java.util.zip", "java.base/sun.net",
		"java.base/jdk.internal.misc", "java.base/jdk.internal.platform",
		"java.management/sun.management", "jdk.management/com.sun.management.internal",
	} {
		flags = append(flags, "--add-opens="+opened+"=ALL-UNNAMED")
	}
	return flags
}

func (b *Broker) writeSettings() error {
	settings := map[string]string{
		"clusterName":       "standalone",
		"bindAddress":       "127.0.0.1",
		"advertisedAddress": "127.0.0.1",
		"brokerServicePort": strconv.Itoa(b.jvm.Port()),
		"webServicePort":    strconv.Itoa(b.jvm.Port() + adminPort),

		"managedLedgerDefaultEnsembleSize":       "1",
		"managedLedgerDefaultWriteQuorum":        "1",
		"managedLedgerDefaultAckQuorum":          "1",
		"managedLedgerCacheSizeMB":               "64",
		"brokerDeleteInactiveTopicsEnabled":      "false",
		"numHttpServerThreads":                   "32",
		"loadBalancerEnabled":                    "false",
		"acknowledgmentAtBatchIndexLevelEnabled": "true",
		"transactionCoordinatorEnabled":          "true",

		// The storage reads the same file. It binds the address that it advertises only if an interface is named.
		"allowLoopback":                     "true",
		"listeningInterface":                loopbackInterface(),
		"allowEphemeralPorts":               "true",    // or it ignores the port that it is given
		"nettyMaxFrameSizeBytes":            "5253120", // the largest message, with its metadata
		"diskUsageThreshold":                "0.999",
		"diskUsageWarnThreshold":            "0.99",
		"ledgerStorageClass":                "org.apache.bookkeeper.bookie.storage.ldb.DbLedgerStorage",
		"dbStorage_writeCacheMaxSizeMb":     "32",
		"dbStorage_readAheadCacheMaxSizeMb": "32",
	}
	maps.Copy(settings, b.options.Properties)
	if err := jvm.WriteProperties(b.jvm.Path(settingsFile), settings); err != nil {
		return err
	}
	return os.WriteFile(b.jvm.Path(loggingFile), []byte(jvm.Log4j2Console), 0o600)
}

func loopbackInterface() string {
	if runtime.GOOS == "linux" {
		return "lo"
	}
	return "lo0"
}
