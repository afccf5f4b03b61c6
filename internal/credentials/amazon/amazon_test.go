package amazon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// profile makes a file the only source of credentials, and returns what rewrites it.
func profile(t *testing.T, text string) (rewrite func(text string)) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	file := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	rewrite = func(text string) {
		if err := os.WriteFile(file, []byte("[default]\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rewrite(text)
	return rewrite
}

// later returns a function that gives the keys or the error, each time after a long while.
func later(t *testing.T) func() string {
	settings, err := Load(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return func() string {
		settings.Credentials.(*provider).read = time.Time{}
		c, err := settings.Credentials.Retrieve(t.Context())
		if err != nil {
			return err.Error()
		}
		return c.AccessKeyID + ":" + c.SecretAccessKey
	}
}

// https://github.com/aws/aws-sdk-go-v2/issues/2135
func TestKeysThatAnAgentReplacesAreTakenUp(t *testing.T) {
	rewrite, keys := profile(t, "aws_access_key_id=old\naws_secret_access_key=1\n"), later(t)
	first := keys()
	rewrite("")
	between := keys()
	rewrite("aws_access_key_id=new\r\naws_secret_access_key=2\r\n")
	if second := keys(); first != "old:1" || between != first || second != "new:2" {
		t.Errorf("got %s, %s while the file was empty, and then %s", first, between, second)
	}
}

func TestTheOutputOfACredentialProcessIsNotShown(t *testing.T) {
	profile(t, "credential_process=echo warning hunter2\n")
	if got := later(t)(); strings.Contains(got, "hunter2") || !strings.Contains(got, "credential_process") {
		t.Errorf("got %s", got)
	}
}

func TestKeysCanEndWithANewline(t *testing.T) {
	profile(t, "")
	t.Setenv("AWS_ACCESS_KEY_ID", "id\n")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "key\r\n")
	if got := later(t)(); got != "id:key" {
		t.Errorf("got %q", got)
	}
}
