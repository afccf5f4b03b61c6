// Package azure speaks to a container of Azure Blob Storage or Data Lake Storage
// Gen2, with the credentials of the AZURE_STORAGE_* variables or Azure's default ones.
package azure
