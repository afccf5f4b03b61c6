package rest

import (
	"net/http"
	"net/url"
	"strings"
)

// Clients ask for the cluster only to learn the id for their paths.

func listClusters(c *call) (any, error) {
	return map[string]any{
		"kind":     "KafkaClusterList",
		"metadata": map[string]any{"self": link(c, c.URL.Path), "next": nil},
		"data":     []any{cluster(c, c.URL.Path+"/"+c.broker.ID())},
	}, nil
}

func getCluster(c *call) (any, error) {
	if id := c.PathValue("cluster"); id != c.broker.ID() {
		return nil, proxyErrorf(http.StatusNotFound, "there is no cluster %.100q; GET %s names this one", id, strings.TrimSuffix(c.URL.Path, "/"+id))
	}
	return cluster(c, c.URL.Path), nil
}

func cluster(c *call, path string) any {
	return map[string]any{
		"kind":       "KafkaCluster",
		"metadata":   map[string]any{"self": link(c, path), "resource_name": "crn:///kafka=" + c.broker.ID()},
		"cluster_id": c.broker.ID(),
		"topics":     map[string]any{"related": link(c, path+"/topics")},
	}
}

func link(c *call, path string) string {
	address := url.URL{Scheme: "http", Host: c.Host, Path: path}
	if c.TLS != nil {
		address.Scheme = "https"
	}
	return address.String()
}
