//go:build interop

package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/cluster/clustertest"
	"lakeward/internal/cluster/coordination"
	"lakeward/internal/cluster/coordination/coordinationtest"
	"lakeward/internal/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, flags ...string) *Client {
	t.Helper()
	settings, err := config.FromArgs(flags...)
	must(t, err)
	must(t, settings.Cluster.Check())
	c, err := New(settings.Cluster.Etcd)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func login(t *testing.T, password string) []string {
	file := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(file, []byte(password+"\r\n"), 0o600))
	return []string{"--etcd-user", clustertest.User, "--etcd-password-file", file}
}

// eventually gives each try the short time that a node gives it, and then longer.
func eventually(t *testing.T, what string, try func(context.Context) error) {
	t.Helper()
	for limit, end := 200*time.Millisecond, time.Now().Add(time.Minute); ; limit += limit / 4 {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		err := try(ctx)
		if cancel(); err == nil {
			return
		} else if time.Now().After(end) {
			t.Fatalf("%s: %v", what, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestInteropEtcdWithTLSAndCredentials(t *testing.T) {
	t.Parallel()
	e := clustertest.StartEtcd(t, clustertest.Options{ClientCertificate: true, Credentials: true})
	trust := []string{"--etcd", e.Address, "--etcd-ca", e.Authority.File}
	certified := append([]string{"--etcd-cert", e.Client.File, "--etcd-key", e.Client.KeyFile}, trust...)
	// The first address is one of ours at which nothing listens.
	c := open(t, append(append(login(t, clustertest.Password), certified...), "--etcd", clustertest.FreeAddress(t)+","+e.Address, "--etcd-prefix=/mine")...)
	coordinationtest.Run(t, c)
	if keys := strings.Fields(e.Ctl("get", "--from-key", "", "--keys-only")); strings.Join(keys, " ") != "/mine/a/1 /mine/ab /mine/other /mine/race" {
		t.Errorf("etcd holds %q", keys)
	}
	if host, err := c.LocalHost(t.Context()); host != "127.0.0.1" {
		t.Errorf("the way to etcd starts at %q: %v", host, err)
	}
	eventually(t, "the certificate's name as the user", func(ctx context.Context) error {
		_, err := open(t, certified...).Get(ctx, "k")
		return err
	})

	for want, flags := range map[string][]string{
		"check --etcd-user": append(login(t, "hunter2"), certified...),
		"unknown authority": append(certified[:len(certified):len(certified)], "--etcd-ca", authtest.NewAuthority(t).File),
		"--etcd-cert":       trust,
	} {
		refused := open(t, flags...)
		eventually(t, want, func(ctx context.Context) error {
			_, err := refused.Get(ctx, "k")
			if errors.Is(err, coordination.ErrRefused) && strings.Contains(err.Error(), want) && !strings.Contains(err.Error(), "hunter2") {
				return nil
			}
			return errors.Join(errors.New("not that refusal"), err)
		})
	}
}

// logins is etcd's own count.
func logins(t *testing.T, e *clustertest.Etcd) string {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(e.URL() + "/metrics")
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	return string(regexp.MustCompile(`grpc_server_started_total\{grpc_method="Authenticate".*`).FindAll(metrics, -1)[0])
}

// beat does what a node does, and sees its own write.
func beat(c *Client, lease coordination.Lease) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := c.Renew(ctx, lease); err != nil {
			return fmt.Errorf("renewing: %w", err)
		}
		found, revision, err := c.List(ctx, "k")
		if err != nil {
			return fmt.Errorf("listing: %w", err)
		}
		quiet, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		if c.Watch(quiet, "k", revision) == nil {
			return errors.New("a watch returned with no change")
		}
		if _, _, err = c.Swap(ctx, "k", append(found, coordination.Record{})[0].Revision, nil, lease); err != nil {
			return fmt.Errorf("swapping: %w", err)
		}
		return c.Watch(ctx, "k", revision)
	}
}

func TestInteropEtcdRestarts(t *testing.T) {
	t.Parallel()
	e := clustertest.StartEtcd(t, clustertest.Options{Credentials: true})
	c := open(t, append(login(t, clustertest.Password), "--etcd", e.Address)...)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	lease, err := c.Grant(ctx, time.Hour)
	must(t, err)
	must(t, beat(c, lease)(ctx))
	before := logins(t, e)
	for range 5 {
		must(t, beat(c, lease)(ctx))
	}
	if after := logins(t, e); after != before {
		t.Errorf("steady work logs in again: %s, then %s", before, after)
	}

	e.Restart()
	eventually(t, "going on with the same lease", beat(c, lease))

	e.Stop()
	e.Wipe()
	e.Start()
	eventually(t, "a new lease", func(ctx context.Context) (err error) {
		if err := c.Renew(ctx, lease); !errors.Is(err, coordination.ErrLapsed) {
			return errors.Join(errors.New("the old one has not lapsed"), err)
		}
		return nil
	})
	lease, err = c.Grant(ctx, time.Hour)
	must(t, err)
	eventually(t, "going on with an empty etcd", beat(c, lease))
}

func TestInteropEtcdLosesTheLeaderThatANodeUses(t *testing.T) {
	t.Parallel()
	members := clustertest.StartEtcdMembers(t, 3)
	var leader *clustertest.Etcd
	eventually(t, "a leader", func(context.Context) error {
		i := slices.IndexFunc(members, (*clustertest.Etcd).Leads)
		if i < 0 {
			return errors.New("there is none")
		}
		leader = members[i]
		return nil
	})
	// The client hears of the others only once its streams are on the leader.
	c := open(t, "--etcd", leader.Address)
	var lease coordination.Lease
	eventually(t, "a lease", func(ctx context.Context) (err error) {
		lease, err = c.Grant(ctx, time.Minute)
		return err
	})
	eventually(t, "working with the leader", beat(c, lease))
	var before coordination.Record
	eventually(t, "reading the lease's key", func(ctx context.Context) (err error) {
		before, err = c.Get(ctx, "k")
		return err
	})
	c.settings.Endpoints = []string{members[0].Address, members[1].Address, members[2].Address}
	c.current.Load().SetEndpoints(c.settings.Endpoints...)

	leader.Stop()
	eventually(t, "the same lease, with its key", func(ctx context.Context) error {
		if err := c.Renew(ctx, lease); err != nil {
			return err
		}
		after, err := c.Get(ctx, "k")
		if err == nil && (after.Revision == 0 || after.Revision != before.Revision) {
			t.Fatalf("the key was %+v, and is %+v", before, after)
		}
		return err
	})
	eventually(t, "writing and watching with two members", beat(c, lease))
}
