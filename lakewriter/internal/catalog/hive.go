package catalog

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/credentials"
)

// hiveTypeBytesMax is what the databases of metastores before 2.3 hold, and upgraded ones often still.
const hiveTypeBytesMax = 4000

// Field ids in hive_metastore.thrift, of Table, StorageDescriptor, SerDeInfo and FieldSchema.
const (
	tableName, tableDatabase, tableOwner, tableCreated, tableStorage = 1, 2, 3, 4, 7
	tablePartitionKeys, tableParameters, tableType, tableCatalog     = 8, 9, 12, 17

	storageColumns, storageLocation, storageInput, storageOutput = 1, 2, 3, 4
	storageBuckets, storageSerde                                 = 6, 7

	serdeLibrary, serdeParameters = 2, 3
	columnName, columnType        = 1, 2
)

// noStatistics keeps the metastore from listing all of a table's files.
var noStatistics = map[string]string{"DO_NOT_UPDATE_STATS": "true"}

var errInvalidChange = errors.New("the metastore does not allow the change")

type hive struct {
	addresses []string
	// current, modulo their number, is the address to try first.
	current atomic.Int64
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func newHive(c config.Catalogs) (*hive, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	if !c.TLS {
		return &hive{addresses: c.Addresses, dial: plain.DialContext}, nil
	}
	secured, err := credentials.TLS(c.Credentials)
	return &hive{addresses: c.Addresses, dial: (&tls.Dialer{NetDialer: plain, Config: secured}).DialContext}, err
}

func (*hive) close() {}

func (h *hive) get(ctx context.Context, name Name) (entry, error) {
	// Without this capability, the metastore fails on an insert-only table instead of describing it.
	const insertOnlyTables = 2
	request := fields{1: text(name.Schema), 2: text(name.Table), 3: fields{1: list(thriftI32, number(insertOnlyTables))}.value()}
	if name.Catalog != "" {
		request[4] = text(name.Catalog)
	}
	// Version 4 has only the first call, and versions before 2.3 only the second.
	missing := map[int16]error{2: ErrMissing}
	result, err := h.do(ctx, call{"get_table_req", fields{1: request.value()}, missing})
	result = result.fields()[1]
	if errors.Is(err, errUnknownMethod) {
		result, err = h.do(ctx, call{"get_table", fields{1: text(name.Schema), 2: text(name.Table)}, missing})
	}
	table := result.fields()
	switch {
	case err != nil:
		return entry{}, err
	case table[tableName].text() == "":
		return entry{}, errNotThrift
	case name.Catalog != "" && table[tableCatalog].text() != name.Catalog: // Version 2 ignores the catalog.
		return entry{}, ErrMissing
	}
	storage := table[tableStorage].fields()
	e := hiveEntry(table[tableType].text(), storage[storageLocation].text(),
		table[tableParameters].textMap(), storage[storageSerde].fields()[serdeParameters].textMap())
	e.update = func(ctx context.Context, wanted Table) error { return h.update(ctx, name, table, wanted) }
	return e, nil
}

func (h *hive) ensureSchema(ctx context.Context, name Name) error {
	_, err := h.do(ctx, call{"get_database", fields{1: text(name.Schema)}, map[int16]error{1: ErrMissing}})
	if errors.Is(err, ErrMissing) {
		_, err = h.do(ctx, call{"create_database", fields{1: fields{1: text(name.Schema)}.value()}, map[int16]error{1: errExists}})
	}
	return err
}

func (h *hive) create(ctx context.Context, name Name, t Table) error {
	location, parameters := hadoopLocation(t.Location, "s3a"), hiveParameters(t.Topic)
	maps.Copy(parameters, noStatistics)
	maps.Copy(parameters, map[string]string{"numFiles": "-1", "totalSize": "-1"})
	storage := fields{
		storageColumns: fieldSchemas(hiveColumns(t.Schema, hiveTypeBytesMax, nil), nil), storageLocation: text(location),
		storageInput: text(inputFormat), storageOutput: text(outputFormat), storageBuckets: number(-1),
		storageSerde: fields{serdeLibrary: text(serde), serdeParameters: textMap(map[string]string{"path": location})}.value(),
	}
	table := fields{
		tableName: text(name.Table), tableDatabase: text(name.Schema), tableOwner: text("lakeward"), tableCreated: number(int32(time.Now().Unix())),
		tableStorage: storage.value(), tablePartitionKeys: list(thriftStruct), tableParameters: textMap(parameters), tableType: text(externalType),
	}
	_, err := h.do(ctx, call{"create_table", fields{1: table.value()}, map[int16]error{1: errExists}})
	return err
}

// fieldSchemas keeps the comments that the columns had.
func fieldSchemas(columns []hiveColumn, old map[string]fields) value {
	items := make([]value, len(columns))
	for i, c := range columns {
		column := fields{}
		maps.Copy(column, old[c.name])
		column[columnName], column[columnType] = text(c.name), text(c.kind)
		items[i] = column.value()
	}
	return list(thriftStruct, items...)
}

func (h *hive) update(ctx context.Context, name Name, table fields, t Table) error {
	storage, old := table[tableStorage].fields(), map[string]fields{}
	var has []hiveColumn
	for _, item := range storage[storageColumns].items() {
		column := item.fields()
		has = append(has, hiveColumn{column[columnName].text(), column[columnType].text()})
		old[column[columnName].text()] = column
	}
	var keys []string
	for _, key := range table[tablePartitionKeys].items() {
		keys = append(keys, key.fields()[columnName].text())
	}
	// The metastore compares types by position, so new columns go last, even after the system columns.
	positions := map[string]int{}
	for i, c := range has {
		positions[c.name] = i - len(has)
	}
	wanted := hiveColumns(t.Schema, hiveTypeBytesMax, keys)
	slices.SortStableFunc(wanted, func(a, b hiveColumn) int { return positions[a.name] - positions[b.name] })
	if slices.Equal(has, wanted) {
		return nil
	}
	alter := func(columns []hiveColumn) call {
		storage[storageColumns] = fieldSchemas(columns, old)
		table[tableStorage] = storage.value()
		return call{"alter_table_with_environment_context", fields{
			1: text(name.Schema), 2: text(name.Table), 3: table.value(), 4: fields{1: textMap(noStatistics)}.value(),
		}, map[int16]error{1: errInvalidChange}}
	}
	same := 0
	for same < min(len(has), len(wanted)) && has[same] == wanted[same] {
		same++
	}
	_, err := h.do(ctx, alter(wanted))
	// It refuses most changes of type, even a struct's new field, but not a drop and an addition.
	if errors.Is(err, errInvalidChange) && same < min(len(has), len(wanted)) {
		_, err = h.do(context.WithoutCancel(ctx), alter(wanted[:same]), alter(wanted))
	}
	return err
}
