//go:build interop

package clustertest

import "testing"

func TestInteropEtcdKeepsKeysAndUsersAcrossARestart(t *testing.T) {
	etcd := StartEtcd(t, Options{ClientCertificate: true, Credentials: true})
	etcd.Ctl("put", "--user", User+":"+Password, "/key", "value")
	etcd.Restart()
	if got := etcd.Ctl("get", "--print-value-only", "/key"); got != "value\n" {
		t.Errorf("after a restart, the key holds %q", got)
	}
}
