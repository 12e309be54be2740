// The floor under lance_sstables: lists each shard's manifests and reads them, decoding nothing.
#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int64_t read_shards(const char *mem_wal);

typedef int64_t Visitor(const char *path);

static int64_t sum_over(const char *path, const char *then, Visitor *visit) {
    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    int64_t sum = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char child[4096];
        if (entry->d_name[0] != '.' &&
            snprintf(child, sizeof child, "%s/%s%s", path, entry->d_name, then) > 0)
            sum += visit(child);
    }
    closedir(directory);
    return sum;
}

static int64_t read_manifest(const char *path) {
    int file = strstr(path, ".binpb") ? open(path, O_RDONLY) : -1;
    if (file < 0)
        return 0;
    char content[64 * 1024];
    int64_t size = read(file, content, sizeof content);
    close(file);
    return size;
}

static int64_t read_shard(const char *path) {
    return sum_over(path, "", read_manifest);
}

// Returns the number of bytes read.
int64_t read_shards(const char *mem_wal) {
    return sum_over(mem_wal, "/manifest", read_shard);
}
