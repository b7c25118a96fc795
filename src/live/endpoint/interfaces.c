#include "live/endpoint/interfaces.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/random.h"
#include "live/endpoint/line_rate.h"

enum { LEAST_SOCKETS = 4 };

/* Hashes the kernel's boot id, which tells machines apart, and the inode of the network namespace.
 * Without /proc every rank counts as a host of its own, unless the whole job is local. */
static uint64_t host_identity(const rw_peer_info *info, bool local) {
    uint64_t words[5] = {0}, identity = 0;
    struct stat space = {0};
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    bool known = file >= 0 && read(file, words, sizeof words) > 0 &&
                 stat("/proc/thread-self/ns/net", &space) == 0;
    if (file >= 0)
        close(file);
    if (!known && !local)
        memcpy(words, info->random, sizeof info->random);
    for (size_t i = 0; i < RW_LENGTH(words); i++)
        identity = rw_mix_pair(identity, words[i]);
    return rw_mix_pair(identity, space.st_ino);
}

static uint16_t mtu_of(const char *name) {
    struct ifreq request = {0};
    rw_append(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int mtu = probe >= 0 && ioctl(probe, SIOCGIFMTU, &request) == 0 ? request.ifr_mtu : 1280;
    if (probe >= 0)
        close(probe);
    return (uint16_t)RW_MAX(RW_MIN(mtu, UINT16_MAX), RW_LEAST_MTU);
}

static size_t copy_host(const struct sockaddr *address, uint8_t *bytes) {
    bool v4 = address->sa_family == AF_INET;
    size_t size = v4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    size_t offset =
        v4 ? offsetof(struct sockaddr_in, sin_addr) : offsetof(struct sockaddr_in6, sin6_addr);
    memcpy(bytes, (const char *)address + offset, size);
    return size;
}

/* Fills in `interface`. False unless the address is of `family` and other hosts could reach it. */
static bool describe(const struct ifaddrs *entry, int family, rw_interface *interface) {
    if (!entry->ifa_addr || !entry->ifa_netmask || entry->ifa_addr->sa_family != family ||
        !(entry->ifa_flags & IFF_UP))
        return false;
    uint8_t mask[16] = {0};
    *interface = (rw_interface){.version = family == AF_INET ? 4 : 6};
    copy_host(entry->ifa_addr, interface->address);
    for (size_t i = copy_host(entry->ifa_netmask, mask); i--;)
        interface->prefix = (uint8_t)(interface->prefix + __builtin_popcount(mask[i]));
    const uint8_t *bytes = interface->address;
    if (family == AF_INET)
        return bytes[0] != IN_LOOPBACKNET;
    bool link_local = bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
    return !link_local && memcmp(bytes, &in6addr_loopback, sizeof in6addr_loopback) != 0;
}

/* Adds the first usable address of the interface `name`, which ends at a comma or space; or with
 * NULL, of every interface. Returns whether there is any. */
static bool add_matching(const struct ifaddrs *all, const char *name, int family,
                         rw_peer_info *info, rw_device *devices) {
    bool found = false;
    size_t length = name ? strcspn(name, ", ") : 0;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        rw_interface interface;
        if ((name && (strncmp(entry->ifa_name, name, length) != 0 || entry->ifa_name[length])) ||
            !describe(entry, family, &interface))
            continue;
        found = true;
        uint32_t at = 1;
        while (at < info->interface_count && strcmp(devices[at].name, entry->ifa_name) != 0)
            at++;
        if (at < info->interface_count || at == RW_MAX_INTERFACES)
            continue;
        interface.mtu = mtu_of(entry->ifa_name);
        info->interfaces[info->interface_count++] = interface;
        devices[at] = (rw_device){
            .index = entry->ifa_flags & IFF_LOOPBACK ? 0 : if_nametoindex(entry->ifa_name)};
        rw_append(devices[at].name, sizeof devices[at].name, "%s", entry->ifa_name);
    }
    return found;
}

static bool add_either_family(const struct ifaddrs *all, const char *name, int preferred,
                              rw_peer_info *info, rw_device *devices) {
    bool found = add_matching(all, name, preferred, info, devices);
    return add_matching(all, name, preferred == AF_INET ? AF_INET6 : AF_INET, info, devices) ||
           found;
}

static rw_comm_code add_chosen(const struct ifaddrs *all, const char *names, int family,
                               rw_peer_info *info, rw_device *devices, rw_live_fault *fault) {
    if (!names)
        add_either_family(all, NULL, family, info, devices);
    for (const char *name = names; name && *(name += strspn(name, ", "));) {
        int length = (int)strcspn(name, ", ");
        char shown[RW_FAULT_BYTES] = "";
        rw_append(shown, sizeof shown, "%.*s", length, name);
        if (!add_either_family(all, name, family, info, devices) &&
            !(length == 2 && strncmp(name, "lo", 2) == 0))
            return rw_live_fail(fault, RW_COMM_INVALID,
                                "RAILWEAVE_INTERFACES: no interface '%.60s' is up and has an "
                                "address; see ip addr",
                                shown);
        name += length;
    }
    return RW_COMM_OK;
}

rw_comm_code rw_find_interfaces(const rw_live_settings *settings,
                                const rw_socket_address *rendezvous, bool local, rw_peer_info *info,
                                rw_device *devices, rw_live_fault *fault) {
    int family = rendezvous->any.sa_family;
    info->host = host_identity(info, local);
    info->interface_count = 1;
    info->interfaces[0] = local && family == AF_INET6
                              ? (rw_interface){6, 128, RW_LOOPBACK_SOCKETS, 0, {[15] = 1}}
                              : (rw_interface){4, 8, RW_LOOPBACK_SOCKETS, 0, {127, 0, 0, 1}};
    info->interfaces[0].mtu = mtu_of("lo");
    devices[0] = (rw_device){.name = "lo"};
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0)
        return rw_live_fail(fault, RW_COMM_SYSTEM, "cannot list the interfaces: %s",
                            strerror(errno));
    rw_comm_code code = add_chosen(all, settings->interfaces, family, info, devices, fault);
    freeifaddrs(all);
    if (local)
        info->interface_count = 1;
    uint32_t outward = info->interface_count - 1U;
    for (uint32_t i = 0; i < info->interface_count; i++) {
        rw_interface *interface = &info->interfaces[i];
        interface->mtu = (uint16_t)RW_MIN(interface->mtu, settings->mtu);
        devices[i].rate = settings->rate ? settings->rate : rw_line_rate_of(devices[i].name);
        if (i)
            interface->sockets =
                (uint8_t)RW_MAX(settings->paths / outward, RW_MIN(settings->paths, LEAST_SOCKETS));
    }
    return code;
}

/* Whether this host has the peer's address too, as hosts often do on a private bridge of their own.
 * Such an address cannot reach the peer. */
static bool is_also_near(const rw_peer_info *near, const rw_interface *far) {
    for (uint32_t i = 0; i < near->interface_count; i++)
        if (near->interfaces[i].version == far->version &&
            memcmp(near->interfaces[i].address, far->address, sizeof far->address) == 0)
            return true;
    return false;
}

/* Lists the peer's interfaces in the subnet of `from` or, if there are none, all that routes might
 * reach. */
static uint32_t list_targets(const rw_peer_info *near, const rw_interface *from,
                             const rw_peer_info *far, uint32_t *targets) {
    uint32_t count = 0;
    for (int routed = 0; routed < 2 && !count; routed++)
        for (uint32_t i = 1; i < far->interface_count; i++) {
            const rw_interface *to = &far->interfaces[i];
            if (from->version == to->version && !is_also_near(near, to) &&
                (routed || rw_same_subnet(from, to)))
                targets[count++] = i;
        }
    return count;
}

/* Half of an interface's sockets stay on its rail, that is, go to the peer's interface at the same
 * position, which even a fabric of separate planes connects. The rest take the peer's interfaces in
 * turn. */
uint32_t rw_pair_sockets(const rw_peer_info *near, const rw_peer_info *far, rw_socket_pair *pairs) {
    uint32_t count = 0;
    bool same_host = near->host == far->host;
    for (uint32_t i = !same_host; i < (same_host ? 1U : near->interface_count); i++) {
        uint32_t targets[RW_MAX_INTERFACES] = {0}, first = rw_peer_info_first_socket(near, i);
        uint32_t choices = same_host ? 1 : list_targets(near, &near->interfaces[i], far, targets);
        for (uint32_t slot = 0; choices && slot < near->interfaces[i].sockets; slot++) {
            uint32_t target = targets[(i + choices - 1 + (slot % 2 ? slot / 2 + 1 : 0)) % choices];
            uint32_t socket =
                rw_peer_info_first_socket(far, target) + slot % far->interfaces[target].sockets;
            pairs[count++] = (rw_socket_pair){(uint8_t)(first + slot), (uint8_t)socket};
        }
    }
    return count;
}
