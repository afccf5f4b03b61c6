package jvm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"lakeward/internal/toolcache"
)

// Kafka is the release of Apache Kafka whose client, tools and broker tests use.
const Kafka = "4.4.0"

const dependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"

// Classpath downloads artifacts, given as group:name:version, with all that they
// need at run time.
func Classpath(tb testing.TB, artifacts ...string) string {
	tb.Helper()
	var pom strings.Builder
	pom.WriteString("<project><modelVersion>4.0.0</modelVersion><groupId>lakeward</groupId><artifactId>tests</artifactId><version>0</version><dependencies>\n")
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		if len(parts) != 3 {
			tb.Fatalf("%q is not group:name:version", artifact)
		}
		fmt.Fprintf(&pom, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n", parts[0], parts[1], parts[2])
	}
	pom.WriteString("</dependencies></project>\n")

	// All downloads share a lock, since Maven's own repository has none.
	dir, err := toolcache.Install("jars", sha256.Sum256([]byte(pom.String())), func(dir string) error {
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom.String()), 0o600); err != nil {
			return err
		}
		return toolcache.Run(dir, "mvn", "--batch-mode", "--quiet", dependencyPlugin+":copy-dependencies", "-DincludeScope=runtime", "-Dmdep.prependGroupId", "-DoutputDirectory=lib")
	})
	if err != nil {
		tb.Fatalf("downloading %v: %v", artifacts, err)
	}
	return filepath.Join(dir, "lib", "*")
}

// Command runs a class, or a Java source file, with settings that suit a short
// life on a shared machine. Arguments for the JVM itself come first.
func Command(ctx context.Context, classpath string, args ...string) *exec.Cmd {
	quick := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-cp", classpath}
	return exec.CommandContext(ctx, "java", append(quick, args...)...)
}
