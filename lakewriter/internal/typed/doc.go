// Package typed is the contract between the decoder and the formats whose records
// have a writer's schema.
//
// A format has two ways into a table. Fill is the fast one, for a record whose every
// value has a column of its own type. Any other record is written as JSON and takes
// the decoder's general path, so the rules of fitting and rescuing exist once. For a
// record that Fill takes, both ways must give the same row.
package typed
