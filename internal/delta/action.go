package delta

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
)

// action is a line of a commit or a row of a checkpoint; one field is set.
// Fields are in Spark's order throughout, since some readers go by position.
type action struct {
	Txn      *txn      `json:"txn,omitzero" parquet:"txn"`
	Add      *add      `json:"add,omitzero" parquet:"add"`
	Remove   *remove   `json:"remove,omitzero" parquet:"remove"`
	Metadata *metadata `json:"metaData,omitzero" parquet:"metaData"`
	Protocol *protocol `json:"protocol,omitzero" parquet:"protocol"`
	Domain   *domain   `json:"domainMetadata,omitzero" parquet:"domainMetadata"`
	// Sidecar occurs only in others' checkpoints.
	Sidecar *sidecar `json:"sidecar,omitzero" parquet:"-"`
}

// stringMap has pointers because the log's maps can hold null.
type stringMap = map[string]*string

type txn struct {
	AppID       string `json:"appId" parquet:"appId"`
	Version     int64  `json:"version" parquet:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitzero" parquet:"lastUpdated"`
}

type add struct {
	Path                    string          `json:"path" parquet:"path"`
	PartitionValues         stringMap       `json:"partitionValues" parquet:"partitionValues"`
	Size                    int64           `json:"size" parquet:"size"`
	ModificationTime        int64           `json:"modificationTime" parquet:"modificationTime"`
	DataChange              bool            `json:"dataChange" parquet:"dataChange"`
	Tags                    stringMap       `json:"tags,omitzero" parquet:"tags,optional"`
	DeletionVector          *DeletionVector `json:"deletionVector,omitzero" parquet:"deletionVector"`
	BaseRowID               *int64          `json:"baseRowId,omitzero" parquet:"baseRowId"`
	DefaultRowCommitVersion *int64          `json:"defaultRowCommitVersion,omitzero" parquet:"defaultRowCommitVersion"`
	ClusteringProvider      *string         `json:"clusteringProvider,omitzero" parquet:"clusteringProvider"`
	Stats                   *string         `json:"stats,omitzero" parquet:"stats"`
}

type remove struct {
	Path                    string          `json:"path" parquet:"path"`
	DeletionTimestamp       *int64          `json:"deletionTimestamp,omitzero" parquet:"deletionTimestamp"`
	DataChange              bool            `json:"dataChange" parquet:"dataChange"`
	ExtendedFileMetadata    *bool           `json:"extendedFileMetadata,omitzero" parquet:"extendedFileMetadata"`
	PartitionValues         stringMap       `json:"partitionValues,omitzero" parquet:"partitionValues,optional"`
	Size                    *int64          `json:"size,omitzero" parquet:"size"`
	DeletionVector          *DeletionVector `json:"deletionVector,omitzero" parquet:"deletionVector"`
	BaseRowID               *int64          `json:"baseRowId,omitzero" parquet:"baseRowId"`
	DefaultRowCommitVersion *int64          `json:"defaultRowCommitVersion,omitzero" parquet:"defaultRowCommitVersion"`
}

// DeletionVector says where to find which rows of a file are deleted.
type DeletionVector struct {
	StorageType    string `json:"storageType" parquet:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitzero" parquet:"offset"`
	SizeInBytes    int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality" parquet:"cardinality"`
	MaxRowIndex    *int64 `json:"maxRowIndex,omitzero" parquet:"maxRowIndex"`
}

type metadata struct {
	ID               string     `json:"id" parquet:"id"`
	Name             *string    `json:"name,omitzero" parquet:"name"`
	Description      *string    `json:"description,omitzero" parquet:"description"`
	Format           fileFormat `json:"format" parquet:"format"`
	SchemaString     string     `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string   `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration    stringMap  `json:"configuration" parquet:"configuration"`
	CreatedTime      *int64     `json:"createdTime,omitzero" parquet:"createdTime"`
}

type fileFormat struct {
	Provider string    `json:"provider" parquet:"provider"`
	Options  stringMap `json:"options" parquet:"options"`
}

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero" parquet:"readerFeatures,optional,list"`
	WriterFeatures   []string `json:"writerFeatures,omitzero" parquet:"writerFeatures,optional,list"`
}

type domain struct {
	Domain        string `json:"domain" parquet:"domain"`
	Configuration string `json:"configuration" parquet:"configuration"`
	Removed       bool   `json:"removed" parquet:"removed"`
}

// commitInfo keeps Spark's types, because other engines parse it into structs.
type commitInfo struct {
	InCommitTimestamp   *int64            `json:"inCommitTimestamp,omitzero"`
	Timestamp           int64             `json:"timestamp"`
	Operation           string            `json:"operation"`
	OperationParameters map[string]string `json:"operationParameters"`
	ReadVersion         *int64            `json:"readVersion,omitzero"`
	IsBlindAppend       bool              `json:"isBlindAppend"`
	OperationMetrics    map[string]string `json:"operationMetrics,omitempty"`
	Tags                map[string]string `json:"tags,omitempty"`
	EngineInfo          string            `json:"engineInfo"`
	TxnID               string            `json:"txnId"`
	Notes               map[string]string `json:"lakewardNotes,omitempty"`
}

// digest identifies the bytes of a commit. It is zero if they were never seen.
type digest [sha256.Size]byte

// commit is one version's file.
type commit struct {
	info      commitInfo
	actions   []action
	digest    digest
	sizeBytes int
}

// encode returns the file's content and sets the digest.
func (c *commit) encode() ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(map[string]commitInfo{"commitInfo": c.info}); err != nil {
		return nil, err
	}
	for _, a := range c.actions {
		if err := encoder.Encode(a); err != nil {
			return nil, err
		}
	}
	c.digest, c.sizeBytes = sha256.Sum256(data.Bytes()), data.Len()
	return data.Bytes(), nil
}

// parseCommit ignores unknown actions and fields, as the protocol demands.
func parseCommit(data []byte) (*commit, error) {
	c := &commit{digest: sha256.Sum256(data), sizeBytes: len(data)}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for number := 1; ; number++ {
		var line struct {
			action
			Info json.RawMessage `json:"commitInfo"`
		}
		err := decoder.Decode(&line)
		if errors.Is(err, io.EOF) {
			if number == 1 {
				return nil, errors.New("it is empty")
			}
			return c, nil
		}
		if err == nil {
			err = line.validate()
		}
		if err != nil {
			return nil, fmt.Errorf("action %d: %w", number, err)
		}
		if line.Info != nil {
			// Any JSON is legal here. Fields of other types are skipped, the rest kept.
			_ = json.Unmarshal(line.Info, &c.info)
		}
		if line.action != (action{}) {
			c.actions = append(c.actions, line.action)
		}
	}
}

func (a *action) validate() error {
	switch {
	case a.Add != nil && a.Add.Path == "", a.Remove != nil && a.Remove.Path == "", a.Sidecar != nil && a.Sidecar.Path == "":
		return errors.New("a file has no path")
	case a.Metadata != nil && a.Metadata.ID == "":
		return errors.New("metaData has no id")
	}
	return nil
}

// fileKey is what the log's replay knows a file by.
type fileKey struct{ path, vector string }

func (a *action) fileKey() fileKey {
	if a.Add != nil {
		return fileKey{decodePath(a.Add.Path), a.Add.DeletionVector.id()}
	}
	return fileKey{decodePath(a.Remove.Path), a.Remove.DeletionVector.id()}
}

func (v *DeletionVector) id() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDv
	default:
		return v.StorageType + v.PathOrInlineDv + "@" + strconv.Itoa(int(*v.Offset))
	}
}

var pathFixups = strings.NewReplacer("%2F", "/", ":", "%3A")

// encodePath makes a relative URI of an object's name. A bare colon would start a scheme.
func encodePath(name string) string { return pathFixups.Replace(url.PathEscape(name)) }

// decodePath takes a path that its writer failed to encode as it stands.
func decodePath(uri string) string {
	if name, err := url.PathUnescape(uri); err == nil {
		return name
	}
	return uri
}
