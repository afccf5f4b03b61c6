package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// apiVersions answers a version that it does not know with a version 0 body
// that names those it does. franz-go opens with such a version.
func apiVersions(self api, version int16) kmsg.Response {
	response := kmsg.NewPtrApiVersionsResponse()
	listed := apis
	if self.serves(version) {
		response.Version = version
	} else {
		response.ErrorCode, listed = kerr.UnsupportedVersion.Code, []api{self}
	}
	for _, a := range listed {
		key := kmsg.NewApiVersionsResponseApiKey()
		key.ApiKey, key.MinVersion, key.MaxVersion = a.key.Int16(), a.versionMin, a.versionMax
		response.ApiKeys = append(response.ApiKeys, key)
	}
	return response
}
