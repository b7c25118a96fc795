#include "nccl_net/handle.h"

#include "live/bytes.h"
#include "nccl_net/abi.h"

enum { MAGIC = 'R' | 'W' << 8 | RW_WIRE_VERSION << 16, MAGIC_BYTES = 3, SOCKET_HEAD_BYTES = 3 };

static size_t address_bytes(uint8_t version) {
    return version == 4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static bool has_room(const uint8_t *start, const uint8_t *at, uint8_t version) {
    return (size_t)(at - start) + SOCKET_HEAD_BYTES + address_bytes(version) <=
           RW_NCCL_HANDLE_BYTES;
}

void rw_net_handle_encode(const rw_net_handle *handle, uint8_t *bytes) {
    const rw_peer_info *info = &handle->process;
    uint8_t *at = memset(bytes, 0, RW_NCCL_HANDLE_BYTES);
    rw_put(&at, MAGIC, MAGIC_BYTES);
    rw_put(&at, info->flags, 1);
    rw_put(&at, handle->listener, 4);
    rw_put_bytes(&at, info->public_key.bytes, sizeof info->public_key.bytes);
    rw_put_bytes(&at, handle->token.bytes, sizeof handle->token.bytes);
    rw_put(&at, handle->key_check, 4);
    rw_put(&at, info->host, 8);
    rw_put(&at, info->ports[0], 2);
    for (uint32_t i = 1; i < info->interface_count; i++) {
        const rw_interface *interface = &info->interfaces[i];
        if (!has_room(bytes, at, interface->version))
            continue;
        rw_put(&at, interface->version, 1);
        rw_put(&at, info->ports[rw_peer_info_first_socket(info, i)], 2);
        rw_put_bytes(&at, interface->address, address_bytes(interface->version));
    }
}

/* Each address gets the longest prefix, so that the reader's own subnets decide what is near. */
bool rw_net_handle_decode(const uint8_t *bytes, rw_net_handle *handle) {
    const uint8_t *at = bytes;
    if (rw_get(&at, MAGIC_BYTES) != MAGIC)
        return false;
    *handle = (rw_net_handle){
        .process = {.interface_count = 1, .interfaces = {{4, 32, 1, 0, {127, 0, 0, 1}}}}};
    rw_peer_info *info = &handle->process;
    info->flags = (uint8_t)rw_get(&at, 1);
    handle->listener = (uint32_t)rw_get(&at, 4);
    rw_get_bytes(&at, info->public_key.bytes, sizeof info->public_key.bytes);
    rw_get_bytes(&at, handle->token.bytes, sizeof handle->token.bytes);
    handle->key_check = (uint32_t)rw_get(&at, 4);
    info->host = rw_get(&at, 8);
    info->ports[0] = (uint16_t)rw_get(&at, 2);
    while (has_room(bytes, at, 4) && *at) {
        uint8_t version = *at;
        if ((version != 4 && version != 6) || !has_room(bytes, at, version))
            return false;
        at++;
        rw_interface *interface = &info->interfaces[info->interface_count];
        *interface = (rw_interface){version, (uint8_t)(8 * address_bytes(version)), .sockets = 1};
        info->ports[info->interface_count++] = (uint16_t)rw_get(&at, 2);
        rw_get_bytes(&at, interface->address, address_bytes(version));
    }
    return true;
}
