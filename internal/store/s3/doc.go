// Package s3 speaks to a bucket of Amazon S3 or of a server like it, with the
// credentials, region and endpoint that AWS's own tools would use.
package s3
